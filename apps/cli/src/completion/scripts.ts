// Each script asks `torpor __complete` for the words that fit, and offers file names when it gives none.
export const scripts: Record<string, string> = {
  bash: `_torpor() {
  local IFS=$'\\n'
  COMPREPLY=($(torpor __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _torpor torpor
`,
  zsh: `#compdef torpor
_torpor() {
  local -a candidates
  candidates=(\${(f)"$(torpor __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#candidates )); then compadd -a candidates; else _files; fi
}
if [[ $funcstack[1] == _torpor ]]; then _torpor; else compdef _torpor torpor; fi
`,
  fish: `function __torpor_complete
  set -l words (commandline -opc)
  set -l current (commandline -ct)
  set -l candidates (torpor __complete -- $words[2..] "$current" 2>/dev/null)
  if set -q candidates[1]
    printf '%s\\n' $candidates
  else
    __fish_complete_path "$current"
  end
end
complete -c torpor -f -a '(__torpor_complete)'
`,
};
