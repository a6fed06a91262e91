/// A condition on which parameters may be given together.
package enum Rule: Sendable {
  case exactlyOne([Parameter])
  case atMostOne([Parameter])
  /// The first means nothing without the second.
  case needs(Parameter, Parameter)

  /// What is wrong, as a sentence.
  func violation(in arguments: Arguments) -> String? {
    switch self {
    case .exactlyOne(let group) where !group.contains(where: arguments.has):
      return "'\(arguments.path.title)' needs \(group.map(\.usage).listed(joiner: "or"))."
    case .exactlyOne(let group), .atMostOne(let group):
      let given = group.filter(arguments.has).map(\.name)
      return given.count > 1 ? "\(given.listed(joiner: "and")) cannot be used together." : nil
    case .needs(let dependent, let needed):
      return arguments.has(dependent) && !arguments.has(needed) ? "\(dependent.name) needs \(needed.usage)." : nil
    }
  }
}
