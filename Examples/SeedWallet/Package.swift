// swift-tools-version: 6.2

import PackageDescription

let package: Package = Package(
  name: "SeedWallet",
  dependencies: [.package(name: "swift-tpm-enclave", path: "../..")],
  targets: [
    .executableTarget(
      name: "seed-wallet", dependencies: [.product(name: "EnclaveWallet", package: "swift-tpm-enclave")])
  ]
)
