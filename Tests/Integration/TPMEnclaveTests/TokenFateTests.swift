import EnclaveTPMStructures
import Testing

@testable import TPMEnclave

struct TokenFateTests {
  /// Whether it is the home's passcode, the user knows of the unlock, it was typed, and the home was locked meanwhile.
  @Test(arguments: [
    ([true, true, true, true], true), ([true, true, true, false], true),
    ([true, true, false, true], false), ([true, true, false, false], true),
    ([true, false, true, true], false), ([true, false, true, false], false),
    ([true, false, false, true], false), ([true, false, false, false], false),
    ([false, true, true, true], false), ([false, true, true, false], false),
    ([false, true, false, true], false), ([false, true, false, false], false),
    ([false, false, true, true], false), ([false, false, true, false], false),
    ([false, false, false, true], false), ([false, false, false, false], false),
  ])
  func onlyAKnowingEntryOfTheHomesPasscodeUnlocksIt(row: [Bool], unlocks: Bool) {
    func fate(_ token: PasscodeIndices.Token) -> TokenFate {
      TokenFate(
        of: token, isHomesPasscode: row[0], userKnowsOfUnlock: row[1], wasTyped: row[2], wasLockedMeanwhile: row[3])
    }
    #expect(fate(.unlocked) == (unlocks ? .unlocksHome : .thisConnection))
    #expect(fate(.firstUnlock) == (unlocks ? .unlocksHome : .untilReboot))
  }
}
