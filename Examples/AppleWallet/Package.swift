// swift-tools-version: 6.2

import PackageDescription

let package: Package = Package(
  name: "AppleWallet",
  dependencies: [.package(name: "swift-tpm-enclave", path: "../..")],
  targets: [
    .executableTarget(
      name: "apple-wallet",
      dependencies: [
        .product(
          name: "EnclaveLocalAuthentication", package: "swift-tpm-enclave", condition: .when(platforms: [.linux]))
      ],
      swiftSettings: [
        .unsafeFlags(
          [
            "-module-alias", "Security=EnclaveSecurity",
            "-module-alias", "LocalAuthentication=EnclaveLocalAuthentication",
            "-Xfrontend", "-import-module", "-Xfrontend", "Security",
          ], .when(platforms: [.linux]))
      ])
  ]
)
