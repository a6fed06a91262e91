// EnclaveSecurity: Apple's Security framework for keys and passwords, on the keychain and the TPM. It only translates.
// swift-format-ignore-file: AlwaysUseLowerCamelCase, NeverUseImplicitlyUnwrappedOptionals

@_exported import Foundation

// Of all the stand-ins for Core Foundation's types, Foundation's classes take the most of Apple code's casts.

/// Any object.
public typealias CFTypeRef = AnyObject
/// Text.
public typealias CFString = NSString
/// Bytes.
public typealias CFData = NSData
/// A list.
public typealias CFArray = NSArray
/// A query, or an item's attributes.
public typealias CFDictionary = NSDictionary
/// One that can be changed.
public typealias CFMutableDictionary = NSMutableDictionary
/// A number.
public typealias CFNumber = NSNumber
/// True or false.
public typealias CFBoolean = NSNumber
/// A point in time.
public typealias CFDate = NSDate
/// A failure, with a domain and a code.
public typealias CFError = NSError
/// It is never used: Swift allocates.
public typealias CFAllocator = NSObject
/// A count or a code.
public typealias CFIndex = Int
/// The bits of an option set.
public typealias CFOptionFlags = UInt
/// What tells one type from another.
public typealias CFTypeID = UInt
/// Zero, or the code of a failure.
public typealias OSStatus = Int32

/// True.
public let kCFBooleanTrue: CFBoolean! = NSNumber(value: true)
/// False.
public let kCFBooleanFalse: CFBoolean! = NSNumber(value: false)
/// It is never used: Swift allocates.
nonisolated(unsafe) public let kCFAllocatorDefault: CFAllocator! = nil

/// An error's code.
public func CFErrorGetCode(_ err: CFError!) -> CFIndex { err?.code ?? 0 }
/// An error's domain.
public func CFErrorGetDomain(_ err: CFError!) -> CFString! { err.map { NSString(string: $0.domain) } }
/// An error's further facts.
public func CFErrorCopyUserInfo(_ err: CFError!) -> CFDictionary! { err.map { $0.userInfo as NSDictionary } }
/// An error in words.
public func CFErrorCopyDescription(_ err: CFError!) -> CFString! {
  err.map { NSString(string: $0.localizedDescription) }
}

/// Why it happened, if that is known.
public func CFErrorCopyFailureReason(_ err: CFError!) -> CFString! {
  err?.localizedFailureReason.map { NSString(string: $0) }
}
/// The domain of an error whose code is an `OSStatus`.
nonisolated(unsafe) public let kCFErrorDomainOSStatus: CFString! = NSString(string: NSOSStatusErrorDomain)

/// A copy of some bytes.
public func CFDataCreate(_ allocator: CFAllocator!, _ bytes: UnsafePointer<UInt8>!, _ length: CFIndex) -> CFData! {
  NSData(bytes: bytes, length: bytes == nil ? 0 : max(length, 0))
}
/// How many bytes it has.
public func CFDataGetLength(_ theData: CFData!) -> CFIndex { theData?.length ?? 0 }
/// Its bytes, for as long as it lives.
public func CFDataGetBytePtr(_ theData: CFData!) -> UnsafePointer<UInt8>! {
  theData?.bytes.assumingMemoryBound(to: UInt8.self)
}
/// How many elements it has.
public func CFArrayGetCount(_ theArray: CFArray!) -> CFIndex { theArray?.count ?? 0 }
/// Whether two objects have the same value.
public func CFEqual(_ cf1: CFTypeRef!, _ cf2: CFTypeRef!) -> Bool { (cf1 as? NSObject)?.isEqual(cf2) ?? (cf1 === cf2) }

/// What `CFGetTypeID` gives for bytes.
public func CFDataGetTypeID() -> CFTypeID { UInt(bitPattern: ObjectIdentifier(NSData.self)) }
/// What `CFGetTypeID` gives for a dictionary.
public func CFDictionaryGetTypeID() -> CFTypeID { UInt(bitPattern: ObjectIdentifier(NSDictionary.self)) }
/// What `CFGetTypeID` gives for a list.
public func CFArrayGetTypeID() -> CFTypeID { UInt(bitPattern: ObjectIdentifier(NSArray.self)) }
/// Tells a `SecKey` or a `SecAccessControl` from any other object.
public func CFGetTypeID(_ cf: CFTypeRef!) -> CFTypeID {
  cf.map { UInt(bitPattern: ObjectIdentifier(type(of: $0))) } ?? 0
}
/// What `CFGetTypeID` gives for a key.
public func SecKeyGetTypeID() -> CFTypeID { UInt(bitPattern: ObjectIdentifier(SecKey.self)) }
/// What `CFGetTypeID` gives for an access control.
public func SecAccessControlGetTypeID() -> CFTypeID { UInt(bitPattern: ObjectIdentifier(SecAccessControl.self)) }

extension Dictionary where Key == AnyHashable {
  /// On Linux, an `NSString` and the same `String` are different keys.
  public subscript(key: CFString) -> Value? {
    get { self[AnyHashable(key.plain)] ?? self[AnyHashable(key)] }
    set {
      self[AnyHashable(key)] = nil
      self[AnyHashable(key.plain)] = newValue
    }
  }
}

extension NSString {
  var plain: String { substring(from: 0) }
}
