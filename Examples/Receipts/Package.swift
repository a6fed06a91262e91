// swift-tools-version: 6.2

import PackageDescription

let package: Package = Package(
  name: "Receipts",
  products: [.library(name: "Receipts", targets: ["Receipts"])],
  // With `name`, the folder that holds the dependency may be called anything.
  dependencies: [.package(name: "swift-tpm-enclave", path: "../..")],
  targets: [
    .target(name: "Receipts", dependencies: [.product(name: "TPMEnclave", package: "swift-tpm-enclave")]),
    .testTarget(
      name: "ReceiptsTests",
      dependencies: ["Receipts", .product(name: "EnclaveTesting", package: "swift-tpm-enclave")]),
  ]
)
