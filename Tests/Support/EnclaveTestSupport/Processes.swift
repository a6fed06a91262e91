import EnclaveSystem
import Glibc

/// The kernel's letter for a process's state, such as "T" for stopped. Nil once it has ended, reaped or not.
package func processState(_ identifier: pid_t) -> Character? {
  guard let status = try? Files.read("/proc/\(identifier)/stat", limit: 4096) else { return nil }
  let state = String(decoding: status, as: UTF8.self).split(separator: ")").last?.dropFirst().first
  return state == "Z" || state == "X" ? nil : state
}
