/// What all of our programs say about themselves.
package enum Release {
  package static let version: String = "0.2.0"
}
