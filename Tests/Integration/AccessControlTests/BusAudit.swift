import EnclaveTestSupport

/// Reads the sessions of every command on the bus (TPM 2.0 Library, part 1, 18), and finds those that expose a secret.
struct BusAudit {
  private struct Session {
    let isSalted: Bool
    let isPolicy: Bool
    var provesAuthValue = false
  }

  private struct Use {
    let handle: UInt32
    let attributes: UInt8
    let proof: ArraySlice<UInt8>
  }

  /// The commands that are sent with sessions, and how many handles each has.
  private static let commands: [UInt32: (name: String, handles: Int)] = [
    0x120: ("EvictControl", 2), 0x122: ("NV_UndefineSpace", 2), 0x129: ("HierarchyChangeAuth", 1),
    0x12A: ("NV_DefineSpace", 1), 0x12E: ("SetPrimaryPolicy", 1), 0x131: ("CreatePrimary", 1), 0x137: ("NV_Write", 2),
    0x139: ("DictionaryAttackLockReset", 1), 0x13A: ("DictionaryAttackParameters", 1), 0x13B: ("NV_ChangeAuth", 1),
    0x149: ("PolicyNV", 3), 0x14E: ("NV_Read", 2), 0x151: ("PolicySecret", 2), 0x153: ("Create", 1),
    0x154: ("ECDH_ZGen", 1),
    0x157: ("Load", 1), 0x15D: ("Sign", 1), 0x17B: ("GetRandom", 0),
  ]
  private static let passwordSession: UInt32 = 0x4000_0009
  private static let null: UInt32 = 0x4000_0007
  /// The session attribute that hides a command's secret parameter, or that of its response.
  private static let hiding: [String: UInt8] = [
    "HierarchyChangeAuth": 0x20, "NV_DefineSpace": 0x20, "NV_ChangeAuth": 0x20, "Create": 0x20, "ECDH_ZGen": 0x40,
  ]

  private(set) var faults: Set<String> = []
  /// The commands that had a salted session, and those of them that the TPM refused.
  private(set) var salted: Set<String> = []
  private(set) var refused: Set<String> = []
  private var sessions: [UInt32: Session] = [:]

  init(_ bus: BusLog) {
    if bus.commands.count != bus.responses.count { faults.insert("A command has no response.") }
    for (command, response) in zip(bus.commands, bus.responses) {
      let (code, result) = (Self.number(command, at: 6), Self.number(response, at: 6))
      if code == 0x176, result == 0 { start(command, handle: Self.number(response, at: 10)) }
      if code == 0x16B { sessions[Self.number(command, at: 10)]?.provesAuthValue = true }
      if code == 0x18C { faults.insert("PolicyPassword was used.") }
      if command.starts(with: [0x80, 0x02]) { check(command, code: code, result: result) }
    }
  }

  private mutating func start(_ command: [UInt8], handle: UInt32) {
    var offset = 18
    _ = Self.sized(command, at: &offset)
    let salt = Self.sized(command, at: &offset)
    if Self.number(command, at: 14) != Self.null { faults.insert("A session is bound.") }
    sessions[handle] = Session(
      isSalted: Self.number(command, at: 10) != Self.null && salt.count >= 64, isPolicy: command[offset] == 1)
  }

  private mutating func check(_ command: [UInt8], code: UInt32, result: UInt32) {
    guard let (name, handles) = Self.commands[code] else {
      faults.insert("The command 0x\(String(code, radix: 16)) is not known.")
      return
    }
    var offset = 14 + 4 * handles
    let end = offset + Int(Self.number(command, at: offset - 4))
    var isHidden = false
    while offset < end {
      let use = Self.use(command, at: &offset)
      if let session = sessions[use.handle], session.isSalted {
        salted.insert(name)
        if [0x98E, 0x9A2].contains(result) { refused.insert(name) }
        isHidden = isHidden || use.attributes & Self.hiding[name, default: 0] != 0
      } else if use.handle == Self.passwordSession {
        if !use.proof.isEmpty { faults.insert("\(name) has a password in clear.") }
      } else if sessions[use.handle].map({ !$0.isPolicy || $0.provesAuthValue }) ?? true {
        faults.insert("\(name) proves a secret in an unsalted session.")
      }
    }
    if Self.hiding[name] != nil, !isHidden { faults.insert("\(name) is not encrypted.") }
  }

  private static func use(_ bytes: [UInt8], at offset: inout Int) -> Use {
    let handle = number(bytes, at: offset)
    offset += 4
    _ = sized(bytes, at: &offset)
    offset += 1
    return Use(handle: handle, attributes: bytes[offset - 1], proof: sized(bytes, at: &offset))
  }

  private static func number(_ bytes: [UInt8], at offset: Int) -> UInt32 {
    bytes[offset..<offset + 4].reduce(0) { $0 << 8 | UInt32($1) }
  }

  private static func sized(_ bytes: [UInt8], at offset: inout Int) -> ArraySlice<UInt8> {
    let length = Int(bytes[offset]) << 8 | Int(bytes[offset + 1])
    offset += 2 + length
    return bytes[offset - length..<offset]
  }
}
