import EnclaveSystem
import EnclaveTestSupport
import Testing

/// `enclave ssh-agent`, listening at `agent.sock` in a workbench's folder and logging to `agent.log`.
struct RunningAgent {
  let bench: Workbench
  let program: RunningProgram
  var socket: String { bench.folder.file("agent.sock") }

  init(_ bench: Workbench, _ flags: String = "", askpass: String = "exit 1") throws {
    self.bench = bench
    try bench.folder.write("ask.txt", "#!/bin/sh\n\(askpass)\n")
    program = try bench.start(
      "install ask.txt ask; ENCLAVE_ASKPASS=./ask exec enclave ssh-agent --socket agent.sock \(flags) 2> agent.log")
    try #require(eventually { (try? UnixSocket.connect(to: socket)) != nil })
  }

  func log() throws -> String { try bench.folder.text("agent.log") }

  /// `signs KEY` has ssh-keygen sign through the agent, and then check the signature.
  func script(_ lines: String) -> String {
    """
    export SSH_AUTH_SOCK=$PWD/agent.sock
    signs() {
      local t=$(mktemp -p .); enclave key public $1 --format ssh > $t.pub
      ssh-keygen -q -Y sign -n file -f $t.pub < message > $t.sig &&
        ssh-keygen -Y verify -n file -I me -f <(echo "me $(< $t.pub)") -s $t.sig < message > /dev/null
    }
    \(lines)
    """
  }

  @discardableResult
  func ok(_ lines: String, sourceLocation: SourceLocation = #_sourceLocation) throws -> String {
    try bench.ok(script(lines), sourceLocation: sourceLocation)
  }

  /// Runs Python that speaks the protocol itself.
  func python(_ source: String, sourceLocation: SourceLocation = #_sourceLocation) throws {
    let client = """
      import os, random, socket, time
      FAILURE, LIST = bytes([5]), bytes([11])
      def string(data): return len(data).to_bytes(4, "big") + data
      def connect():
          client = socket.socket(socket.AF_UNIX)
          client.connect("agent.sock")
          return client
      def reply(client):
          return client.recv(int.from_bytes(client.recv(4, socket.MSG_WAITALL), "big"), socket.MSG_WAITALL)
      def ask(client, message):
          client.sendall(string(message))
          return reply(client)
      def signing(key, data=bytes(1)):
          blob = base64.b64decode(enclave("key", "public", key, "--format", "ssh").split()[1])
          return bytes([13]) + string(blob) + string(data) + bytes(4)

      """
    try bench.python(client + source, sourceLocation: sourceLocation)
  }
}
