internal import CEnclaveESAPI
import EnclaveCrypto
import EnclaveTPMStructures

/// One ESAPI context and the handles that it opened. Only its connection's worker thread touches it.
final class ESAPI: @unchecked Sendable {
  /// A failed call, which `TPM` turns into an `EnclaveError`.
  struct Failure: Error {
    let returnCode: UInt32

    var isWrongAuthValue: Bool { ResponseCode(returnCode: returnCode)?.isWrongAuthValue == true }
  }

  private(set) var context: OpaquePointer?
  private var tcti: OpaquePointer?
  private var stopwatch: Stopwatch?
  private var turn: TPMTurn?
  private var freesOnClose: Bool = false
  /// What must be flushed from the TPM before the turn ends.
  private var loaded: [ESYS_TR] = []
  /// Whether the TPM may hold a handle that is not among those.
  var mayHaveLeaked: Bool
  /// Whether the TPM may have answered RETRY. Whoever reads it clears it.
  var mayHaveResent: Bool = false

  init(turn: TPMTurn) {
    self.turn = turn
    mayHaveLeaked = turn.followsInterruption
  }

  func open(_ address: TPMAddress, timedIn log: CommandLog?) throws {
    TSSLog.silence()
    // The device TCTI writes a command to whatever it opens, be that a file or a disk.
    if address.isDevice, let problem = address.endpointProblem() { throw problem }
    // The kernel sends a command again by itself, and never passes RETRY on.
    mayHaveResent = !address.isSoftware
    var returnCode = Tss2_TctiLdr_Initialize(address.loadable, &tcti)
    if returnCode != 0 { tcti = nil }
    if let tcti {
      stopwatch = log.map { Stopwatch(around: tcti, log: $0) }
      returnCode = Esys_Initialize(&context, stopwatch?.tcti ?? tcti, nil)
    }
    guard context != nil else { throw address.unreachable(returnCode: returnCode) }
    freesOnClose = address.freesOnClose
    try check(Esys_SetTimeout(context, TSS2_TCTI_TIMEOUT_BLOCK))
  }

  /// Flushes what is still loaded and ends the turn. A failure here must not hide the caller's result or error.
  func close() {
    if !freesOnClose {
      for handle in loaded.reversed() where (try? flush(handle)) == nil { mayHaveLeaked = true }
    }
    if !mayHaveLeaked { turn?.finishCleanly() }
    if context != nil { Esys_Finalize(&context) }
    if tcti != nil { Tss2_TctiLdr_Finalize(&tcti) }
    stopwatch = nil
    turn = nil
  }

  func check(_ returnCode: TSS2_RC) throws {
    guard returnCode != 0 else { return }
    // Without the TPM's own answer there is no telling what the command left behind.
    // NOT_STARTED is one damaged bit away from success.
    if [nil, .notStarted].contains(ResponseCode(returnCode: returnCode)) { mayHaveLeaked = true }
    throw Failure(returnCode: returnCode)
  }

  /// Waits for a command that was started with `_Async`. ESAPI says TRY_AGAIN each time that it has sent it again.
  func finishNotingResends(_ finish: () -> TSS2_RC) throws {
    let tryAgain: UInt32 = 9
    var returnCode = finish()
    while returnCode & 0xFFFF == tryAgain {
      mayHaveResent = true
      returnCode = finish()
    }
    try check(returnCode)
  }

  /// Lends `read` a result that ESAPI allocated, then wipes and frees it.
  func receive<Output, Value>(
    _ call: (inout UnsafeMutablePointer<Output>?) -> TSS2_RC, read: (inout Output) throws -> Value
  ) throws -> Value {
    var output: UnsafeMutablePointer<Output>?
    // On failure ESAPI frees its outputs itself.
    try check(call(&output))
    guard let output else { throw EnclaveError(.internalError, "The TPM library returned no result.") }
    defer {
      SecretBytes.wipe(UnsafeMutableRawBufferPointer(start: output, count: MemoryLayout<Output>.size))
      Esys_Free(output)
    }
    return try read(&output.pointee)
  }

  /// ESAPI decrypts a response in place, in a buffer that it later frees as it is.
  func wipeLastResponse() {
    var (size, parameters): (Int, UnsafePointer<UInt8>?) = (0, nil)
    guard (try? Tss2_Sys_GetRpBuffer(system(), &size, &parameters)) == 0 else {
      return
    }
    SecretBytes.wipe(UnsafeMutableRawBufferPointer(start: UnsafeMutablePointer(mutating: parameters), count: size))
  }

  func track(_ handle: ESYS_TR) { loaded.append(handle) }

  func flush(_ handle: ESYS_TR) throws {
    try check(Esys_FlushContext(context, handle))
    loaded.removeAll { $0 == handle }
  }

  /// Drops ESAPI's record of a handle, with no TPM command.
  func forget(_ handle: ESYS_TR) {
    loaded.removeAll { $0 == handle }
    var closing = handle
    Esys_TR_Close(context, &closing)
  }

  /// Tells ESAPI what is at a handle, with no TPM command. `kind` and `area` are in its serialization format.
  func describe(_ handle: UInt32, name: [UInt8] = [], kind: UInt32 = 0, area: [UInt8] = []) throws -> ESYS_TR {
    let record = try Wire.encode(handle) + Wire.encode(TPM2B_NAME(name), Tss2_MU_TPM2B_NAME_Marshal)
    let serialized = try record + Wire.encode(kind) + area
    var described = ESYS_TR_NONE
    try check(Esys_TR_Deserialize(context, serialized, serialized.count, &described))
    return described
  }

  func describe(_ handle: UInt32, _ object: PublicArea) throws -> ESYS_TR {
    try describe(handle, name: object.name, kind: 1, area: object.bytes)
  }

  /// The TPM's own number for one of ESAPI's handles.
  func number(of handle: ESYS_TR) throws -> UInt32 {
    var number: TPM2_HANDLE = 0
    try check(Esys_TR_GetTpmHandle(context, handle, &number))
    return number
  }

  /// The system API's context, which lies beneath ESAPI's.
  func system() throws -> OpaquePointer? {
    var system: OpaquePointer?
    try check(Esys_GetSysContext(context, &system))
    return system
  }

  /// Flushes what other processes left behind. It is safe only on an unmanaged TPM, under its lock.
  func flushLeftovers(_ kinds: [HandleKind]) throws {
    let ours = try loaded.map(number)
    for handle in try kinds.flatMap(handles) where !ours.contains(handle) { try flush(describe(handle)) }
    mayHaveLeaked = false
  }
}

/// Runs `body` on a C structure that holds a secret, and wipes it afterwards.
func withWiped<Structure, Value>(
  _ empty: Structure, _ body: (inout Structure) throws -> Value
) rethrows -> Value {
  var structure = empty
  defer { withUnsafeMutableBytes(of: &structure, SecretBytes.wipe) }
  return try body(&structure)
}
