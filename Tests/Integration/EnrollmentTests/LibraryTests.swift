import EnclaveCoding
import EnclaveTestSupport
import EnclaveTesting
import EnclaveVerifier
import FoundationEssentials
import TPMEnclave
import Testing

/// Both ends through the Swift API, on a storage that is not ours, and with a clock that stands still.
struct LibraryTests {
  private let bench: Workbench
  private let key: EnclaveKey
  private let roots: EndorsementRoots
  private let storage = MemoryStorage()

  init() async throws {
    bench = try Workbench.enrolling()
    key = try await bench.tpm.enclaveWithNewHome().createKey()
    roots = try EndorsementRoots(pem: bench.folder.read("roots.pem"))
  }

  private func verifier(at time: Date = .now) -> Verifier {
    var verifier = Verifier(storage: storage)
    verifier.now = { time }
    return verifier
  }

  private func response(at time: Date = .now) async throws -> Data {
    let challenge = try await verifier(at: time).challenge(key.enrollmentRequest(), roots: roots, account: "alice")
    return try await key.enrollmentResponse(to: challenge, audience: audience)
  }

  private func signed(otp: SecretBytes? = nil) async throws -> Data {
    try await key.signedRequest(Data("pay 10".utf8), audience: audience, otp: otp)
  }

  @Test(arguments: [Int64.min, .max]) func aRegistryTakesAnyTimeout(seconds: Int64) async throws {
    let registry = try SQLiteRegistry(path: bench.folder.file("registry"), timeout: .seconds(seconds))
    #expect(try await registry.commit([]))
  }

  /// Adds alice's token, and gives an OTP of it.
  private func token() async throws -> SecretBytes {
    try bench.ok("peer yubikey alice 1")
    try await verifier().addTokens(csv: SecretBytes(bench.folder.read("alice.csv")), account: "alice")
    return SecretBytes(try bench.folder.read("alice.1"))
  }

  private func signedTime(of request: Data) throws -> Date {
    struct Header: Decodable { let iat: Double }
    let header = try #require([UInt8](base64: String(decoding: request.prefix { $0 != 0x2E }, as: UTF8.self)))
    return Date(timeIntervalSince1970: try JSONDecoder().decode(Header.self, from: Data(header)).iat)
  }

  private func expect<Value>(
    _ refusal: Refusal, sourceLocation: SourceLocation = #_sourceLocation, _ body: () async throws -> Value
  ) async {
    let error = await #expect(throws: EnclaveError.self, sourceLocation: sourceLocation) { _ = try await body() }
    #expect(error?.refusal == refusal && error?.code == .verificationFailed, sourceLocation: sourceLocation)
  }

  @Test func whatBelongsTogetherIsOneCommit() async throws {
    let otp = try await token()
    let enrollment = try await verifier().accept(response(), audience: audience)
    #expect(enrollment.publicKey == key.publicKey && enrollment.account == "alice" && enrollment.requirements == [])
    let checked = try await verifier().check(signed(otp: otp), audience: audience, requiringOTP: true)
    #expect(checked.payload == Data("pay 10".utf8) && checked.hasOTP && checked.enrollment.id == enrollment.id)
    await expect(.otpReplayed) { try await verifier().check(otp: otp) }
    #expect(
      await storage.writes == [["token"], ["challenge"], ["account", "challenge", "enrollment"], ["seen", "token"]])
  }

  @Test func aFailedCommitSpendsNothing() async throws {
    struct Outage: Error {}
    try await verifier().accept(response(), audience: audience)
    let request = try await signed(otp: token())
    await storage.beforeNextCommit { throw Outage() }
    await #expect(throws: Outage.self) { try await verifier().check(request, audience: audience) }
    #expect(try await verifier().check(request, audience: audience).hasOTP)
  }

  @Test func whatAnotherServerCommitsMeanwhileIsSeen() async throws {
    let id = try await verifier().accept(response(), audience: audience).id
    let (first, second, third) = (try await signed(), try await signed(), try await signed())
    let (server, later) = (verifier(), verifier(at: .now + 3600))

    await storage.beforeNextCommit { _ = try await server.check(first, audience: audience) }
    await expect(.replayed) { try await server.check(first, audience: audience) }

    // Accepted and then pruned, so that no record of the request itself is left to clash with.
    await storage.beforeNextCommit {
      _ = try await server.check(second, audience: audience)
      _ = try? await later.check(third, audience: audience)
    }
    await expect(.stale) { try await server.check(second, audience: audience) }

    let renewal = try await response()
    await storage.beforeNextCommit { try await server.revoke(id) }
    await expect(.revoked) { try await server.accept(renewal, audience: audience) }
  }

  @Test func theWindowIsAsStatedToTheSecond() async throws {
    try await verifier().accept(response(), audience: audience)
    for (outside, refusal, inside) in [(-61.0, Refusal.fromTheFuture, -60.0), (301, .stale, 300)] {
      let request = try await signed()
      let time = try signedTime(of: request)
      await expect(refusal) { try await verifier(at: time + outside).check(request, audience: audience) }
      #expect(try await verifier(at: time + inside).check(request, audience: audience).signed == time)
      await expect(.replayed) { try await verifier(at: time + 300).check(request, audience: audience) }
    }
  }

  @Test func aChallengeAndAnEnrollmentEndToTheSecond() async throws {
    let request = try await signed()
    let time = try signedTime(of: request)
    let response = try await response(at: time)
    await expect(.challengeExpired) { try await verifier(at: time + 601).accept(response, audience: audience) }
    let enrollment = try await verifier(at: time + 600).accept(response, audience: audience)
    #expect(enrollment.expires == time + 600 + 30 * 86_400)

    try await verifier(at: time).accept(self.response(), audience: audience, lifetime: .seconds(10))
    await expect(.enrollmentExpired) { try await verifier(at: time + 10).check(request, audience: audience) }
    #expect(try await verifier(at: time + 9).check(request, audience: audience).enrollment.enrolled == time)
  }

  @Test func recordsThatMustStayDoNotHoldUpPruning() async throws {
    try await verifier().accept(response(), audience: audience)
    _ = try await verifier().check(signed(), audience: audience)
    // The checksum covers the key, so each copy is damaged.
    await storage.multiply(by: 600)
    _ = try await verifier(at: .now + 7200).challenge(key.enrollmentRequest(), roots: roots, account: "alice")
    #expect(await storage.records(withPrefix: "seen/").count == 599)
    #expect(await storage.records(withPrefix: "challenge/").count == 1)

    let listing = try await verifier().listing(account: nil)
    #expect(listing.enrollments.map(\.account) == ["alice"] && listing.unreadable.count == 3 * 599)
    await #expect(throws: EnclaveError.self) { try await verifier().enrollments() }
  }

  @Test func aLaterReleasesRecordIsNamedAndLeftAlone() async throws {
    try await verifier().accept(response(), audience: audience)
    let records = try ["seen/a/b", "challenge/c", "ticket/d"].map { key in
      let value = try RecordFormat(version: 9).encode(Fields(), companion: Array(key.utf8))
      return RegistryRecord(key: key, value: Data(value), expiry: .now - 3600)
    }
    #expect(try await storage.commit(records.map { RegistryChange(key: $0.key, expected: nil, replacement: $0) }))
    _ = try await verifier().check(signed(), audience: audience)
    let unreadable = try await verifier().listing(account: nil).unreadable
    #expect(
      unreadable.mapValues(\.code) == ["seen/a/b": .newerFormat, "challenge/c": .newerFormat, "ticket/d": .newerFormat])
  }

  @Test func rootsSayWhatTheySkippedAndMayAllowExpiry() async throws {
    let damaged = Data("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n".utf8)
    var mixed = try EndorsementRoots(pem: damaged + bench.folder.read("roots.pem"))
    #expect(roots.skipped == [] && mixed.skipped.map(\.code) == [.malformedInput])
    mixed.allowsExpiredCertificates = true
    let request = try await key.enrollmentRequest()
    _ = try await verifier().challenge(request, roots: mixed, account: "alice")
    await expect(.certificateExpired) {
      try await verifier(at: .now - 30 * 86_400).challenge(request, roots: mixed, account: "alice")
    }
  }

  @Test func aBacklogIsPrunedInOneCall() async throws {
    let request = try await key.enrollmentRequest()
    _ = try await verifier().challenge(request, roots: roots, account: "alice")
    await storage.multiply(by: 1200)
    #expect(await storage.records(withPrefix: "challenge/").count == 1200)
    _ = try await verifier(at: .now + 7200).challenge(request, roots: roots, account: "alice")
    #expect(await storage.records(withPrefix: "").count == 1)
  }
}
