import Foundation

// The names and values are Apple's, since programs store and compare them.

// MARK: Classes

/// The class of an item.
nonisolated(unsafe) public let kSecClass: CFString = "class"
/// A password with a service and an account.
nonisolated(unsafe) public let kSecClassGenericPassword: CFString = "genp"
/// A password for a server.
nonisolated(unsafe) public let kSecClassInternetPassword: CFString = "inet"
/// A key.
nonisolated(unsafe) public let kSecClassKey: CFString = "keys"
/// A certificate, which is refused.
nonisolated(unsafe) public let kSecClassCertificate: CFString = "cert"
/// A certificate with its key, which is refused.
nonisolated(unsafe) public let kSecClassIdentity: CFString = "idnt"

// MARK: Attributes

/// When an item can be read.
nonisolated(unsafe) public let kSecAttrAccessible: CFString = "pdmn"
/// An item's `SecAccessControl`.
nonisolated(unsafe) public let kSecAttrAccessControl: CFString = "accc"
/// An item's group.
nonisolated(unsafe) public let kSecAttrAccessGroup: CFString = "agrp"
/// Whether an item may sync. None does, but this is part of its primary key.
nonisolated(unsafe) public let kSecAttrSynchronizable: CFString = "sync"
/// In a query, either value of `kSecAttrSynchronizable`.
nonisolated(unsafe) public let kSecAttrSynchronizableAny: CFString = "syna"
/// It is kept, and has no effect.
nonisolated(unsafe) public let kSecAttrSyncViewHint: CFString = "vwht"
/// When an item was added.
nonisolated(unsafe) public let kSecAttrCreationDate: CFString = "cdat"
/// When an item was last changed.
nonisolated(unsafe) public let kSecAttrModificationDate: CFString = "mdat"
/// An item's name for people.
nonisolated(unsafe) public let kSecAttrLabel: CFString = "labl"
/// What kind of item it is, for people.
nonisolated(unsafe) public let kSecAttrDescription: CFString = "desc"
/// The user's own note.
nonisolated(unsafe) public let kSecAttrComment: CFString = "icmt"
/// The code of the app that made an item.
nonisolated(unsafe) public let kSecAttrCreator: CFString = "crtr"
/// The code of an item's type.
nonisolated(unsafe) public let kSecAttrType: CFString = "type"
/// Whether an item is to be hidden from people.
nonisolated(unsafe) public let kSecAttrIsInvisible: CFString = "invi"
/// Whether an item only stands for there being no password.
nonisolated(unsafe) public let kSecAttrIsNegative: CFString = "nega"
/// Whose password it is.
nonisolated(unsafe) public let kSecAttrAccount: CFString = "acct"
/// What a generic password is for.
nonisolated(unsafe) public let kSecAttrService: CFString = "svce"
/// Bytes of an app's own, which are stored in clear.
nonisolated(unsafe) public let kSecAttrGeneric: CFString = "gena"
/// An internet password's realm.
nonisolated(unsafe) public let kSecAttrSecurityDomain: CFString = "sdmn"
/// An internet password's host.
nonisolated(unsafe) public let kSecAttrServer: CFString = "srvr"
/// An internet password's protocol.
nonisolated(unsafe) public let kSecAttrProtocol: CFString = "ptcl"
/// How an internet password is sent.
nonisolated(unsafe) public let kSecAttrAuthenticationType: CFString = "atyp"
/// An internet password's port.
nonisolated(unsafe) public let kSecAttrPort: CFString = "port"
/// An internet password's path.
nonisolated(unsafe) public let kSecAttrPath: CFString = "path"
/// Whether a key is public or private.
nonisolated(unsafe) public let kSecAttrKeyClass: CFString = "kcls"
/// By default, the SHA-1 of a key's public point.
nonisolated(unsafe) public let kSecAttrApplicationLabel: CFString = "klbl"
/// An app's own name for a key.
nonisolated(unsafe) public let kSecAttrApplicationTag: CFString = "atag"
/// Whether a new key is stored.
nonisolated(unsafe) public let kSecAttrIsPermanent: CFString = "perm"
/// It is kept, and has no effect.
nonisolated(unsafe) public let kSecAttrIsSensitive: CFString = "sens"
/// It is kept, and has no effect: the token decides that.
nonisolated(unsafe) public let kSecAttrIsExtractable: CFString = "extr"
/// A key's algorithm.
nonisolated(unsafe) public let kSecAttrKeyType: CFString = "type"
/// A key's size, which is 256.
nonisolated(unsafe) public let kSecAttrKeySizeInBits: CFString = "bsiz"
/// The same as a key's size.
nonisolated(unsafe) public let kSecAttrEffectiveKeySize: CFString = "esiz"
/// Whether a key is meant to encrypt.
nonisolated(unsafe) public let kSecAttrCanEncrypt: CFString = "encr"
/// Whether a key is meant to decrypt.
nonisolated(unsafe) public let kSecAttrCanDecrypt: CFString = "decr"
/// Whether a key is meant to agree on secrets.
nonisolated(unsafe) public let kSecAttrCanDerive: CFString = "drve"
/// Whether a key is meant to sign.
nonisolated(unsafe) public let kSecAttrCanSign: CFString = "sign"
/// Whether a key is meant to verify.
nonisolated(unsafe) public let kSecAttrCanVerify: CFString = "vrfy"
/// Whether a key is meant to wrap keys.
nonisolated(unsafe) public let kSecAttrCanWrap: CFString = "wrap"
/// Whether a key is meant to unwrap keys.
nonisolated(unsafe) public let kSecAttrCanUnwrap: CFString = "unwp"
/// Where a key is kept.
nonisolated(unsafe) public let kSecAttrTokenID: CFString = "tkid"
/// In the TPM.
nonisolated(unsafe) public let kSecAttrTokenIDSecureEnclave: CFString = "com.apple.setoken"
/// The group of smart cards' items, of which there are none.
nonisolated(unsafe) public let kSecAttrAccessGroupToken: CFString = "com.apple.token"
/// Attributes for the private half of a new key.
nonisolated(unsafe) public let kSecPrivateKeyAttrs: CFString = "private"
/// Attributes for the public half of a new key.
nonisolated(unsafe) public let kSecPublicKeyAttrs: CFString = "public"

// MARK: Kinds of key

/// A public key.
nonisolated(unsafe) public let kSecAttrKeyClassPublic: CFString = "0"
/// A private key.
nonisolated(unsafe) public let kSecAttrKeyClassPrivate: CFString = "1"
/// A symmetric key, whose bytes can be stored.
nonisolated(unsafe) public let kSecAttrKeyClassSymmetric: CFString = "2"
/// A key on a NIST curve.
nonisolated(unsafe) public let kSecAttrKeyTypeECSECPrimeRandom: CFString = "73"
/// The older name of `kSecAttrKeyTypeECSECPrimeRandom`.
nonisolated(unsafe) public let kSecAttrKeyTypeEC: CFString = "73"
/// RSA, which is refused.
nonisolated(unsafe) public let kSecAttrKeyTypeRSA: CFString = "42"

// MARK: When an item can be read

/// While the home is unlocked, or has no passcode. It is the default.
nonisolated(unsafe) public let kSecAttrAccessibleWhenUnlocked: CFString = "ak"
/// Once the passcode has been given since a restart, or if there is none.
nonisolated(unsafe) public let kSecAttrAccessibleAfterFirstUnlock: CFString = "ck"
/// At any time.
nonisolated(unsafe) public let kSecAttrAccessibleAlways: CFString = "dk"
/// While the home has a passcode and is unlocked.
nonisolated(unsafe) public let kSecAttrAccessibleWhenPasscodeSetThisDeviceOnly: CFString = "akpu"
/// As `kSecAttrAccessibleWhenUnlocked`, and never in an export.
nonisolated(unsafe) public let kSecAttrAccessibleWhenUnlockedThisDeviceOnly: CFString = "aku"
/// As `kSecAttrAccessibleAfterFirstUnlock`, and never in an export.
nonisolated(unsafe) public let kSecAttrAccessibleAfterFirstUnlockThisDeviceOnly: CFString = "cku"
/// At any time, and never in an export.
nonisolated(unsafe) public let kSecAttrAccessibleAlwaysThisDeviceOnly: CFString = "dku"

// MARK: Queries

/// How many results are wanted.
nonisolated(unsafe) public let kSecMatchLimit: CFString = "m_Limit"
/// One, which is the default.
nonisolated(unsafe) public let kSecMatchLimitOne: CFString = "m_LimitOne"
/// All, in an array.
nonisolated(unsafe) public let kSecMatchLimitAll: CFString = "m_LimitAll"
/// The keys or persistent references to search among.
nonisolated(unsafe) public let kSecMatchItemList: CFString = "m_ItemList"
/// It is refused if true.
nonisolated(unsafe) public let kSecMatchCaseInsensitive: CFString = "m_CaseInsensitive"
/// It is for certificates, and is refused.
nonisolated(unsafe) public let kSecMatchSubjectContains: CFString = "m_SubjectContains"
/// Asks for an item's value.
nonisolated(unsafe) public let kSecReturnData: CFString = "r_Data"
/// Asks for an item's attributes.
nonisolated(unsafe) public let kSecReturnAttributes: CFString = "r_Attributes"
/// Asks for a key's `SecKey`.
nonisolated(unsafe) public let kSecReturnRef: CFString = "r_Ref"
/// Asks for bytes that find the item again.
nonisolated(unsafe) public let kSecReturnPersistentRef: CFString = "r_PersistentRef"
/// An item's value.
nonisolated(unsafe) public let kSecValueData: CFString = "v_Data"
/// A `SecKey`.
nonisolated(unsafe) public let kSecValueRef: CFString = "v_Ref"
/// Bytes that find an item again.
nonisolated(unsafe) public let kSecValuePersistentRef: CFString = "v_PersistentRef"
/// The `LAContext` that asks the user, or has asked already.
nonisolated(unsafe) public let kSecUseAuthenticationContext: CFString = "u_AuthCtx"
/// The reason that a prompt gives.
nonisolated(unsafe) public let kSecUseOperationPrompt: CFString = "u_OpPrompt"
/// Whether the user may be asked.
nonisolated(unsafe) public let kSecUseAuthenticationUI: CFString = "u_AuthUI"
/// They may, which is the default.
nonisolated(unsafe) public let kSecUseAuthenticationUIAllow: CFString = "u_AuthUIA"
/// An item that would ask gives `errSecInteractionNotAllowed`.
nonisolated(unsafe) public let kSecUseAuthenticationUIFail: CFString = "u_AuthUIF"
/// An item that would ask is left out.
nonisolated(unsafe) public let kSecUseAuthenticationUISkip: CFString = "u_AuthUIS"
/// If true, the same as `kSecUseAuthenticationUIFail`.
nonisolated(unsafe) public let kSecUseNoAuthenticationUI: CFString = "u_NoAuthUI"
/// It has no effect: there is one keychain.
nonisolated(unsafe) public let kSecUseDataProtectionKeychain: CFString = "nleg"
/// It is refused.
nonisolated(unsafe) public let kSecUseItemList: CFString = "u_ItemList"

// MARK: Protocols

/// The protocol FTP.
nonisolated(unsafe) public let kSecAttrProtocolFTP: CFString = "ftp "
/// The protocol FTPAccount.
nonisolated(unsafe) public let kSecAttrProtocolFTPAccount: CFString = "ftpa"
/// The protocol HTTP.
nonisolated(unsafe) public let kSecAttrProtocolHTTP: CFString = "http"
/// The protocol IRC.
nonisolated(unsafe) public let kSecAttrProtocolIRC: CFString = "irc "
/// The protocol NNTP.
nonisolated(unsafe) public let kSecAttrProtocolNNTP: CFString = "nntp"
/// The protocol POP3.
nonisolated(unsafe) public let kSecAttrProtocolPOP3: CFString = "pop3"
/// The protocol SMTP.
nonisolated(unsafe) public let kSecAttrProtocolSMTP: CFString = "smtp"
/// The protocol SOCKS.
nonisolated(unsafe) public let kSecAttrProtocolSOCKS: CFString = "sox "
/// The protocol IMAP.
nonisolated(unsafe) public let kSecAttrProtocolIMAP: CFString = "imap"
/// The protocol LDAP.
nonisolated(unsafe) public let kSecAttrProtocolLDAP: CFString = "ldap"
/// The protocol AppleTalk.
nonisolated(unsafe) public let kSecAttrProtocolAppleTalk: CFString = "atlk"
/// The protocol AFP.
nonisolated(unsafe) public let kSecAttrProtocolAFP: CFString = "afp "
/// The protocol Telnet.
nonisolated(unsafe) public let kSecAttrProtocolTelnet: CFString = "teln"
/// The protocol SSH.
nonisolated(unsafe) public let kSecAttrProtocolSSH: CFString = "ssh "
/// The protocol FTPS.
nonisolated(unsafe) public let kSecAttrProtocolFTPS: CFString = "ftps"
/// The protocol HTTPS.
nonisolated(unsafe) public let kSecAttrProtocolHTTPS: CFString = "htps"
/// The protocol HTTPProxy.
nonisolated(unsafe) public let kSecAttrProtocolHTTPProxy: CFString = "htpx"
/// The protocol HTTPSProxy.
nonisolated(unsafe) public let kSecAttrProtocolHTTPSProxy: CFString = "htsx"
/// The protocol FTPProxy.
nonisolated(unsafe) public let kSecAttrProtocolFTPProxy: CFString = "ftpx"
/// The protocol SMB.
nonisolated(unsafe) public let kSecAttrProtocolSMB: CFString = "smb "
/// The protocol RTSP.
nonisolated(unsafe) public let kSecAttrProtocolRTSP: CFString = "rtsp"
/// The protocol RTSPProxy.
nonisolated(unsafe) public let kSecAttrProtocolRTSPProxy: CFString = "rtsx"
/// The protocol DAAP.
nonisolated(unsafe) public let kSecAttrProtocolDAAP: CFString = "daap"
/// The protocol EPPC.
nonisolated(unsafe) public let kSecAttrProtocolEPPC: CFString = "eppc"
/// The protocol IPP.
nonisolated(unsafe) public let kSecAttrProtocolIPP: CFString = "ipp "
/// The protocol NNTPS.
nonisolated(unsafe) public let kSecAttrProtocolNNTPS: CFString = "ntps"
/// The protocol LDAPS.
nonisolated(unsafe) public let kSecAttrProtocolLDAPS: CFString = "ldps"
/// The protocol TelnetS.
nonisolated(unsafe) public let kSecAttrProtocolTelnetS: CFString = "tels"
/// The protocol IMAPS.
nonisolated(unsafe) public let kSecAttrProtocolIMAPS: CFString = "imps"
/// The protocol IRCS.
nonisolated(unsafe) public let kSecAttrProtocolIRCS: CFString = "ircs"
/// The protocol POP3S.
nonisolated(unsafe) public let kSecAttrProtocolPOP3S: CFString = "pops"

// MARK: How an internet password is sent

/// By NTLM.
nonisolated(unsafe) public let kSecAttrAuthenticationTypeNTLM: CFString = "ntlm"
/// By MSN.
nonisolated(unsafe) public let kSecAttrAuthenticationTypeMSN: CFString = "msna"
/// By DPA.
nonisolated(unsafe) public let kSecAttrAuthenticationTypeDPA: CFString = "dpaa"
/// By RPA.
nonisolated(unsafe) public let kSecAttrAuthenticationTypeRPA: CFString = "rpaa"
/// By HTTPBasic.
nonisolated(unsafe) public let kSecAttrAuthenticationTypeHTTPBasic: CFString = "http"
/// By HTTPDigest.
nonisolated(unsafe) public let kSecAttrAuthenticationTypeHTTPDigest: CFString = "httd"
/// By HTMLForm.
nonisolated(unsafe) public let kSecAttrAuthenticationTypeHTMLForm: CFString = "form"
/// In the usual way.
nonisolated(unsafe) public let kSecAttrAuthenticationTypeDefault: CFString = "dflt"
