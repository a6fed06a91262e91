import EnclaveBus
import EnclaveKeychain
import EnclaveSystem
import TPMEnclave

// Locking, unlocking and prompts. The home's lock state is everyone's, but a person's answer is one client's.
extension Call {
  private static let answerTime: Duration = .seconds(300)

  var promptInterface: Interface {
    Interface(
      name: Secrets.prompt,
      methods: [.init("Prompt", ["s"], run: showPrompt), .init("Dismiss", [], run: dismissPrompt)],
      signals: ["Completed": ["b", "v"]])
  }

  func isLocked(_ object: Object) throws -> Bool {
    try needsUnlock(object) || guardedCollection(of: object).map { !hasAnswer(for: $0) } == true
  }

  func unlock(_ arguments: BusValue) throws -> [BusValue] {
    let (locked, unlocked) = try sortByLock(arguments[0].elements().map { try $0.text() })
    guard !locked.isEmpty else { return [.paths(unlocked), Secrets.nothing] }
    // So that the unlock is news, however soon after the lock it comes.
    try service.announceLockStates()
    let path = try client.newPath(under: "prompt")
    client.state.withLock { $0.prompts[path] = Client.Prompt(objects: locked) }
    return [.paths(unlocked), .path(path)]
  }

  /// What can lock does so with the whole home. The rest is left out of the answer.
  func lock(_ arguments: BusValue) throws -> [BusValue] {
    try requireLeaveToWait()
    let paths = try arguments[0].elements().map { try $0.text() }
    if try paths.compactMap(object(at:)).contains(where: canLock), try keyring.enclave.hasPasscodeRecord {
      try keyring.enclave.blocking.lock()
      try service.announceLockStates()
    }
    return [.paths(try sortByLock(paths).locked), Secrets.nothing]
  }

  /// Lends a context with what this client's prompts were answered.
  func withAnswers<Value>(for collection: String, mayPrompt: Bool, _ body: (AuthenticationContext?) throws -> Value)
    throws -> Value
  {
    var request = ClientRequest(.getSecret, from: client.caller)
    request.purpose = "Opening the collection \(collection)"
    request.mayPrompt = mayPrompt
    request.batchTime = Self.answerTime
    return try service.broker.withContext(for: request, subject: Array(collection.utf8), body)
  }

  private func sortByLock(_ paths: [String]) throws -> (locked: [String], unlocked: [String]) {
    let states = try paths.compactMap { path in try object(at: path).map { (path: path, isLocked: try isLocked($0)) } }
    return (states.filter(\.isLocked).map(\.path), states.filter { !$0.isLocked }.map(\.path))
  }

  private func rules(of object: Object) -> (collection: String, rules: AccessControl)? {
    switch object {
    case .collection(let collection): (collection.name, collection.rules)
    case .item(let item): (item.details.collection, item.key.accessControl)
    default: nil
    }
  }

  private func canLock(_ object: Object) -> Bool {
    rules(of: object).map { $1.asksUser || [.whenUnlocked, .whenPasscodeSet].contains($1.accessibility) } ?? false
  }

  private func needsUnlock(_ object: Object) throws -> Bool {
    switch object {
    case .collection(let collection): try keyring.needsUnlock(collection)
    case .item(let item): try item.key.unlockStamp() == nil
    default: false
    }
  }

  /// The name of the object's collection, if the object needs a person.
  private func guardedCollection(of object: Object) -> String? { rules(of: object).flatMap { $1.asksUser ? $0 : nil } }

  private func hasAnswer(for collection: String) -> Bool {
    client.state.withLock { $0.answered[collection] ?? .zero } > BootClock.now && keyring.enclave.mayReuseAnswers
  }

  // MARK: Prompts

  private func showPrompt(_: BusValue) throws -> [BusValue] {
    let prompt = client.state.withLock { state in
      defer { state.prompts[message.path]?.isShown = true }
      return state.prompts[message.path]
    }
    guard let prompt, !prompt.isShown else { throw BusError(standard: "Failed", "That prompt has been shown already.") }
    try WorkerThread.detach {
      var request = ClientRequest(.authenticate, from: client.caller)
      request.purpose = "Unlocking the keyring"
      do {
        try Cancellation.$current.withValue(prompt.cancellation) { try open(prompt.objects, for: request) }
        try service.broker.recordSuccess(of: request)
        try service.announceLockStates()
        complete(unlocking: try sortByLock(prompt.objects).unlocked)
      } catch {
        service.broker.record(request, failure: error)
        // libsecret takes a dismissal for "no such item". So after a fault, the client goes on to a call that can fail.
        let code = (error as? EnclaveError)?.code
        complete(unlocking: code == .authenticationCancelled || code == .authenticationFailed ? [] : prompt.objects)
      }
    }
    return []
  }

  private func dismissPrompt(_: BusValue) -> [BusValue] {
    complete(unlocking: [])
    return []
  }

  private func open(_ paths: [String], for request: ClientRequest) throws {
    for object in try paths.compactMap(object(at:)) where try isLocked(object) {
      guard let collection = guardedCollection(of: object) else {
        try service.broker.withContext(for: request, subject: []) { try keyring.enclave.blocking.unlock(context: $0) }
        continue
      }
      try withAnswers(for: collection, mayPrompt: true) { context in
        if try needsUnlock(object) { try keyring.enclave.blocking.unlock(context: context) }
        try keyring.authenticate(for: collection, context: context)
      }
      client.state.withLock { $0.answered[collection] = BootClock.now + Self.answerTime }
    }
  }

  /// A prompt that unlocked nothing counts as dismissed.
  private func complete(unlocking paths: [String]) {
    guard let prompt = client.state.withLock({ $0.prompts.removeValue(forKey: message.path) }) else { return }
    prompt.cancellation.cancel()
    try? service.bus.emit(
      "Completed", from: message.path, interface: Secrets.prompt, .bool(paths.isEmpty), .variant(.paths(paths)))
  }
}
