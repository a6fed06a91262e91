internal import CEnclaveESAPI
import EnclaveCrypto
import EnclaveTPMStructures

extension TPM {
  /// Some chips move no more than 768 bytes in one command.
  private static let pieceLength: Int = 512

  /// The public area of the index at `handle`, or nil if there is none.
  package func readIndex(at handle: UInt32) throws -> NVArea? {
    do {
      return try call("look at an index") { esapi in
        let index = try esapi.describe(handle)
        defer { esapi.forget(index) }
        var name: UnsafeMutablePointer<TPM2B_NAME>?
        return try esapi.receive {
          Esys_NV_ReadPublic(esapi.context, index, ESYS_TR_NONE, ESYS_TR_NONE, ESYS_TR_NONE, &$0, &name)
        } read: { (output: inout TPM2B_NV_PUBLIC) in
          defer { Esys_Free(name) }
          let reported = name?.pointee.content ?? []
          guard let area = try? NVArea(output.nvPublic, reported: reported) else { throw Self.impossibleAnswer }
          try ESAPI.require(name?.pointee, toName: area.bytes.dropFirst(2), with: area.fields.nameAlg)
          return area
        }
      }
    } catch let error as EnclaveError where error.response == .noSuchHandle {
      return nil
    }
  }

  /// `cover` is a salted HMAC session, which hides the new authValue.
  package func define(_ area: NVArea, authValue: SecretBytes, owner: Authorization, cover: Session) throws {
    try call("define an index") { esapi in
      try esapi.sending(authValue, under: cover, owner, for: .owner) { authValue, first, second in
        var (area, index) = (TPM2B_NV_PUBLIC(size: 0, nvPublic: try area.unwritten().fields), ESYS_TR_NONE)
        try esapi.check(
          Esys_NV_DefineSpace(esapi.context, ESYS_TR_RH_OWNER, first, second, ESYS_TR_NONE, authValue, &area, &index))
        try esapi.setAuthValue(.empty, of: Handle(reference: index))
      }
    }
  }

  package func undefine(_ area: NVArea, owner: Authorization) throws {
    try call("remove an index") { esapi in
      let index = try esapi.describe(area)
      try esapi.authorized(owner, for: .owner) { session in
        try esapi.check(
          Esys_NV_UndefineSpace(esapi.context, ESYS_TR_RH_OWNER, index, session, ESYS_TR_NONE, ESYS_TR_NONE))
      }
    }
  }

  package func changeAuthValue(of area: NVArea, to authValue: SecretBytes, _ policy: Authorization, cover: Session)
    throws
  {
    try call("change an index's secret") { esapi in
      try esapi.withIndex(area) { index in
        try esapi.sending(authValue, under: cover, policy, for: index) { authValue, first, second in
          try esapi.check(Esys_NV_ChangeAuth(esapi.context, index.reference, first, second, ESYS_TR_NONE, authValue))
        }
      }
    }
  }

  package func write(_ content: [UInt8], to area: NVArea, _ policy: Authorization) throws {
    try call("write an index") { esapi in
      try esapi.withIndex(area) { index in
        try esapi.authorized(policy, for: index) { session in
          var (data, index) = (try TPM2B_MAX_NV_BUFFER(content), index.reference)
          try esapi.check(Esys_NV_Write(esapi.context, index, index, session, ESYS_TR_NONE, ESYS_TR_NONE, &data, 0))
        }
      }
    }
  }

  /// An index's whole content, read with its own empty password, or else as the owner.
  package func read(_ area: NVArea, asOwner owner: Authorization? = nil) throws -> [UInt8] {
    try stride(from: 0, to: area.size, by: Self.pieceLength).flatMap { offset in
      let length = min(area.size - offset, Self.pieceLength)
      return try inquire("read an index") { esapi in
        try esapi.withIndex(area) { index in
          let reader = owner == nil ? index : .owner
          return try esapi.authorized(owner ?? .empty, for: reader) { session in
            try esapi.receive {
              Esys_NV_Read(
                esapi.context, reader.reference, index.reference, session, ESYS_TR_NONE, ESYS_TR_NONE,
                UInt16(clamping: length), UInt16(clamping: offset), &$0)
            } read: { (output: inout TPM2B_MAX_NV_BUFFER) in
              guard output.size == length else { throw Self.impossibleAnswer }
              return output.content
            }
          }
        }
      }
    }
  }

  /// Throws unless the index is written and `authorization` holds its authValue.
  package func testAuthValue(of area: NVArea, _ authorization: Authorization) throws {
    try call("read an index") { esapi in
      try esapi.withIndex(area) { index in
        try esapi.authorized(authorization, for: index) { session in
          let index = index.reference
          try esapi.check(Esys_NV_Read(esapi.context, index, index, session, ESYS_TR_NONE, ESYS_TR_NONE, 1, 0, nil))
        }
      }
    }
  }
}

extension ESAPI {
  func withIndex<Value>(_ area: NVArea, _ body: (Handle) throws -> Value) throws -> Value {
    let index = try describe(area)
    defer { forget(index) }
    return try body(Handle(reference: index))
  }

  fileprivate func describe(_ index: NVArea) throws -> ESYS_TR {
    try describe(index.handle, name: index.name, kind: 2, area: index.bytes)
  }
}
