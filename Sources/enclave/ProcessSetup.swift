import EnclaveCrypto

/// What has to hold for the whole process before any command runs.
enum ProcessSetup {
  /// Swift replaces the bytes that it cannot read, so going on would read or write a file of another name.
  static func refuseArgumentsThatAreNotUTF8() throws {
    let arguments = UnsafeBufferPointer(start: CommandLine.unsafeArgv, count: Int(CommandLine.argc))
    for case (let position, let argument?) in arguments.enumerated().dropFirst() {
      guard String(validatingCString: argument) != nil else {
        throw EnclaveError(
          .invalidArgument, "Argument \(position) is not valid UTF-8.",
          hint: "For a file of such a name, use the shell's < or > instead.")
      }
    }
  }
}
