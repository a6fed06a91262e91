/// A shell for which there is a completion script.
package enum Shell: String, CaseIterable, Sendable {
  case bash
  case zsh
  case fish

  package func completionScript(for program: String) -> String {
    let function = "_" + program.map { $0 == "-" ? "_" : $0 }
    return switch self {
    case .bash: Self.bashScript(program, function)
    case .zsh: Self.zshScript(program, function)
    case .fish: Self.fishScript(program, function)
    }
  }

  private static func bashScript(_ program: String, _ function: String) -> String {
    #"""
    # bash completion for \#(program)
    \#(function)() {
      local line=${COMP_LINE:0:COMP_POINT} words=() answer=() piece current lead i
      # Bash also splits at = : and @, so pieces that no space separates are joined again.
      for ((i = 0; i <= COMP_CWORD; i++)); do
        piece=${COMP_WORDS[i]-}
        if ((i == 0)) || [[ $line == [[:space:]]* ]]; then
          words+=("")
          line=${line#"${line%%[![:space:]]*}"}
        fi
        ((i == COMP_CWORD)) && piece=$line
        words[-1]+=$piece
        line=${line:${#piece}}
      done
      current=${words[-1]}
      lead=${current%"$2"}
      mapfile -t answer < <("${1/#\~\//$HOME/}" \#(Completer.request) "${words[@]:1}" 2>/dev/null)
      COMPREPLY=()
      case ${answer[0]-} in
        files) compopt -o default ;;
        directories) compopt -o dirnames ;;
        programs)
          compopt -o default
          mapfile -t COMPREPLY < <(compgen -c -- "$2")
          ;;
        words)
          for piece in "${answer[@]:1}"; do
            piece=${piece%%$'\t'*}
            COMPREPLY+=("${piece#"$lead"}")
          done
          ;;
      esac
    }
    complete -F \#(function) \#(program)

    """#
  }

  private static func zshScript(_ program: String, _ function: String) -> String {
    #"""
    #compdef \#(program)
    \#(function)() {
      local -a answer candidates
      local line program=${(Q)words[1]}
      program=${program/#\~\//$HOME/}
      answer=("${(@f)$("$program" \#(Completer.request) "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
      case $answer[1] in
        files) compset -P 1 '--[^=]#='; _files ;;
        directories) compset -P 1 '--[^=]#='; _files -/ ;;
        programs) _command_names -e ;;
        words)
          for line in "${(@)answer[2,-1]}"; do
            line=${${line//:/\\:}%$'\t'}
            candidates+=("${line/$'\t'/:}")
          done
          _describe \#(program) candidates
          ;;
      esac
    }
    # Found on fpath, this file is the function's body. Sourced, it has to register the function.
    if [[ $funcstack[1] == \#(function) ]]; then
      \#(function) "$@"
    else
      compdef \#(function) \#(program)
    fi

    """#
  }

  private static func fishScript(_ program: String, _ function: String) -> String {
    #"""
    # fish completion for \#(program)
    function \#(function)
        set -l words (commandline -opc)
        set -l current (commandline -ct)
        set -l program (string replace -r '^~/' "$HOME/" -- $words[1])
        set -e words[1]
        set -l answer ($program \#(Completer.request) $words "$current" 2>/dev/null)
        set -l lead (string match -r -- '^--[^=]*=' "$current")
        set -l value (string replace -r -- '^--[^=]*=' '' "$current")
        switch "$answer[1]"
            case files
                printf '%s\n' "$lead"(__fish_complete_path "$value")
            case directories
                printf '%s\n' "$lead"(__fish_complete_directories "$value")
            case programs
                complete -C "$current"
            case words
                string join \n -- $answer[2..]
        end
    end
    complete -c \#(program) -f -a '(\#(function))'

    """#
  }
}
