import EnclaveSystem
import FoundationEssentials

/// The folder that holds Package.swift.
package let repositoryRoot: String = (0..<4).reduce(#filePath) { path, _ in Files.parent(of: path) }

/// The folder that holds the test program and all that was built with it.
package let buildDirectory: String = Files.parent(
  of: (try? FileManager.default.destinationOfSymbolicLink(atPath: "/proc/self/exe")) ?? ".")

/// The `enclave` command of this build.
package let enclaveProgram: String = buildDirectory + "/enclave"

/// The interpreter that the system's pyca/cryptography package belongs to.
package let python: String = "/usr/bin/python3"
