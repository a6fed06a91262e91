import EnclaveTestSupport
import Testing

struct PasskeyTests {
  @Test(.needsVectors) func theSpecificationsPairsRegisterAndLogIn() throws {
    let (pairs, root) = (try Vectors.path("webauthn/w3c.json"), try Vectors.path("webauthn/root.pem"))
    try Workbench().sh(part("w3c_vectors.py", pairs, root)).succeeded()
  }
}
