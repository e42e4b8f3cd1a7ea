"""`pilotage completion`: print a shell's script, which asks `pilotage.cli.completion` for the choices."""

from enum import StrEnum
from typing import Annotated

import typer

BASH = r"""
_pilotage() {
  local line=${COMP_LINE:0:COMP_POINT} words choice
  read -ra words <<<"$line"
  [[ $line == *[[:space:]] ]] && words+=("")
  COMPREPLY=()
  while IFS= read -r choice; do
    case $choice in
      :0) compopt -o default 2>/dev/null ;;
      :*) ;;
      *) COMPREPLY+=("${choice%%$'\t'*}") ;;
    esac
  done < <("${words[0]/#\~/$HOME}" __complete "${words[@]:1}" 2>/dev/null)
}
complete -F _pilotage pilotage
"""
ZSH = r"""
#compdef pilotage
_pilotage() {
  local -a choices
  choices=("${(@f)$(${~words[1]} __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)}")
  [[ $PREFIX == -*=* ]] && compset -P 1 '*='
  if [[ $choices[-1] == :0 ]]; then _files; return; fi
  choices[-1]=()
  choices=("${(@)${(@)choices//:/\\:}/$'\t'/:}")
  _describe pilotage choices
}
if [[ $funcstack[1] == _pilotage ]]; then _pilotage "$@"; else compdef _pilotage pilotage; fi
"""
FISH = r"""
function __pilotage
    set -l words (commandline -opc)
    set -l last (commandline -ct)
    set -l flag (string match -r -- '^-[^=]*=' "$last")
    set -l choices ($words[1] __complete $words[2..] "$last" 2>/dev/null)
    if test "$choices[-1]" = :0
        set choices (__fish_complete_path (string replace -r -- '^-[^=]*=' '' "$last"))
    else if set -q choices[1]
        set -e choices[-1]
    end
    for choice in $choices
        echo "$flag$choice"
    end
end
complete -c pilotage -f -a '(__pilotage)'
"""


class Shell(StrEnum):
    """The shells that have a completion script."""

    BASH = "bash"
    ZSH = "zsh"
    FISH = "fish"


def completion(shell: Annotated[Shell, typer.Argument(metavar="bash|zsh|fish")]) -> None:
    """Print a shell's completion script."""
    print({Shell.BASH: BASH, Shell.ZSH: ZSH, Shell.FISH: FISH}[shell].strip())
