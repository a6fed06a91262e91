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
