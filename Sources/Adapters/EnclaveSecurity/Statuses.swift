import Foundation

// The names and numbers are Apple's.

/// There was no error.
public let noErr: OSStatus = 0
/// There was no error.
public let errSecSuccess: OSStatus = 0
/// That is not implemented.
public let errSecUnimplemented: OSStatus = -4
/// The disk is full.
public let errSecDiskFull: OSStatus = -34
/// Reading or writing failed.
public let errSecIO: OSStatus = -36
/// The file is open for writing already.
public let errSecOpWr: OSStatus = -49
/// A parameter is not valid.
public let errSecParam: OSStatus = -50
/// Writing is not allowed.
public let errSecWrPerm: OSStatus = -61
/// Memory is short.
public let errSecAllocate: OSStatus = -108
/// The user cancelled.
public let errSecUserCanceled: OSStatus = -128
/// The request does not fit the present state.
public let errSecBadReq: OSStatus = -909
/// There is a fault in the library.
public let errSecInternalComponent: OSStatus = -2070
/// Something unknown failed.
public let errSecCoreFoundationUnknown: OSStatus = -4960
/// This program may not use that group or key.
public let errSecMissingEntitlement: OSStatus = -34018
/// This program may not call that.
public let errSecRestrictedAPI: OSStatus = -34020
/// The keychain, the TPM or the agent cannot be reached.
public let errSecNotAvailable: OSStatus = -25291
/// The keychain can only be read.
public let errSecReadOnly: OSStatus = -25292
/// The user was not authenticated, or the item's rules cannot be met.
public let errSecAuthFailed: OSStatus = -25293
/// There is no such keychain.
public let errSecNoSuchKeychain: OSStatus = -25294
/// That is not a keychain.
public let errSecInvalidKeychain: OSStatus = -25295
/// That keychain exists already.
public let errSecDuplicateKeychain: OSStatus = -25296
/// That callback is registered already.
public let errSecDuplicateCallback: OSStatus = -25297
/// That callback is not valid.
public let errSecInvalidCallback: OSStatus = -25298
/// That item exists already.
public let errSecDuplicateItem: OSStatus = -25299
/// There is no such item.
public let errSecItemNotFound: OSStatus = -25300
/// The buffer is too small.
public let errSecBufferTooSmall: OSStatus = -25301
/// The value or the attributes are too large.
public let errSecDataTooLarge: OSStatus = -25302
/// The item's class has no such attribute.
public let errSecNoSuchAttr: OSStatus = -25303
/// The reference is not valid.
public let errSecInvalidItemRef: OSStatus = -25304
/// The search is not valid.
public let errSecInvalidSearchRef: OSStatus = -25305
/// There is no such class.
public let errSecNoSuchClass: OSStatus = -25306
/// There is no default keychain.
public let errSecNoDefaultKeychain: OSStatus = -25307
/// The user would have to be asked, and cannot be.
public let errSecInteractionNotAllowed: OSStatus = -25308
/// That attribute cannot be changed.
public let errSecReadOnlyAttr: OSStatus = -25309
/// A later release wrote the keychain.
public let errSecWrongSecVersion: OSStatus = -25310
/// That size of key is not allowed.
public let errSecKeySizeNotAllowed: OSStatus = -25311
/// There is no module for storage.
public let errSecNoStorageModule: OSStatus = -25312
/// There is no module for certificates.
public let errSecNoCertificateModule: OSStatus = -25313
/// There is no module for policies.
public let errSecNoPolicyModule: OSStatus = -25314
/// The user has to be asked.
public let errSecInteractionRequired: OSStatus = -25315
/// The value cannot be had.
public let errSecDataNotAvailable: OSStatus = -25316
/// The value cannot be changed.
public let errSecDataNotModifiable: OSStatus = -25317
/// No chain of certificates was found.
public let errSecCreateChainFailed: OSStatus = -25318
/// That domain of preferences is not valid.
public let errSecInvalidPrefsDomain: OSStatus = -25319
/// The machine is not fully awake.
public let errSecInDarkWake: OSStatus = -25320
/// The access list is not a simple one.
public let errSecACLNotSimple: OSStatus = -25240
/// There is no such policy.
public let errSecPolicyNotFound: OSStatus = -25241
/// That setting of trust is not valid.
public let errSecInvalidTrustSetting: OSStatus = -25242
/// The item has no access control.
public let errSecNoAccessForItem: OSStatus = -25243
/// The item's owner cannot be changed.
public let errSecInvalidOwnerEdit: OSStatus = -25244
/// Nothing is known about trust.
public let errSecTrustNotAvailable: OSStatus = -25245
/// That format is not supported.
public let errSecUnsupportedFormat: OSStatus = -25256
/// That format is not known.
public let errSecUnknownFormat: OSStatus = -25257
/// The key cannot leave in clear.
public let errSecKeyIsSensitive: OSStatus = -25258
/// There is more than one private key.
public let errSecMultiplePrivKeys: OSStatus = -25259
/// A passphrase is needed.
public let errSecPassphraseRequired: OSStatus = -25260
/// The reference to a password is not valid.
public let errSecInvalidPasswordRef: OSStatus = -25261
/// The settings of trust are damaged.
public let errSecInvalidTrustSettings: OSStatus = -25262
/// There are no settings of trust.
public let errSecNoTrustSettings: OSStatus = -25263
/// The PKCS#12 file did not verify.
public let errSecPkcs12VerifyFailure: OSStatus = -25264
/// That certificate is not the signer.
public let errSecNotSigner: OSStatus = -26267
/// The item is damaged, or belongs to another TPM.
public let errSecDecode: OSStatus = -26275
/// A service cannot be reached.
public let errSecServiceNotAvailable: OSStatus = -67585
/// Something failed inside.
public let errSecInternalError: OSStatus = -67671
/// The data is not valid.
public let errSecInvalidData: OSStatus = -67673
/// The signature is not well formed.
public let errSecInvalidSignature: OSStatus = -67688
/// A value is not valid.
public let errSecInvalidValue: OSStatus = -67694
/// The record is not valid.
public let errSecInvalidRecord: OSStatus = -67701
/// The key is not valid.
public let errSecInvalidKeyRef: OSStatus = -67712
/// The key is not for that use.
public let errSecKeyUsageIncorrect: OSStatus = -67731
/// The key's format is not supported.
public let errSecUnsupportedKeyFormat: OSStatus = -67734
/// The algorithm is not valid.
public let errSecInvalidAlgorithm: OSStatus = -67747
/// Something could not be converted.
public let errSecConversionError: OSStatus = -67594
/// The encoding is not valid.
public let errSecInvalidEncoding: OSStatus = -67853
/// A value is missing.
public let errSecMissingValue: OSStatus = -67871
/// The signature does not verify.
public let errSecVerifyFailed: OSStatus = -67808

/// Of those that these modules give.
let statusMessages: [OSStatus: String] = [
  errSecSuccess: "There was no error.",
  errSecUnimplemented: "That is not implemented.",
  errSecIO: "Reading or writing failed.",
  errSecParam: "A parameter is not valid.",
  errSecUserCanceled: "The user cancelled.",
  errSecInternalComponent: "There is a fault in the library.",
  errSecMissingEntitlement: "This program may not use that group or key.",
  errSecNotAvailable: "The keychain, the TPM or the agent cannot be reached.",
  errSecAuthFailed: "The user was not authenticated, or the item's rules cannot be met.",
  errSecDuplicateItem: "That item exists already.",
  errSecItemNotFound: "There is no such item.",
  errSecDataTooLarge: "The value or the attributes are too large.",
  errSecNoSuchAttr: "The item's class has no such attribute.",
  errSecInteractionNotAllowed: "The user would have to be asked, and cannot be.",
  errSecWrongSecVersion: "A later release wrote the keychain.",
  errSecDecode: "The item is damaged, or belongs to another TPM.",
  errSecVerifyFailed: "The signature does not verify.",
]
