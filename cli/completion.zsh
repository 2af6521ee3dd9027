#compdef podkeeper
# Commands and flags are read from the program's own help, so they cannot fall behind.

local program=${~words[1]} word help type
local -a command operands context choices match mbegin mend
local -A types
integer index

# Reads the help of the command so far. `types` gets the kind of value of each flag that takes one.
_podkeeper_read_help() {
  local line flag
  help=$($program $command --help 2>/dev/null)
  for line in ${(f)help}; do
    [[ $line == (#b)'  '(-[^ ]#)' '([^ ]##)* ]] || continue
    for flag in ${(s:,:)match[1]}; do types[$flag]=$match[2]; done
  done
}

_podkeeper_names() {
  compadd -- ${${(f)"$($program get $1 -o name $context 2>/dev/null)"}#*/}
}

_podkeeper_read_help
for ((index = 2; index < CURRENT; index++)); do
  word=${(Q)words[index]}
  if [[ $word == -- ]]; then
    return 1
  elif [[ -n $types[$word] ]]; then
    [[ $word != (--state-dir|-n|--namespace) ]] || context+=($word ${~${(Q)words[index + 1]}})
    ((++index == CURRENT)) && type=$types[$word]
  elif [[ $word == -* ]]; then
    continue
  elif [[ $help == *$'\nSubcommands:'*$'\n  '$word' '* ]]; then
    command+=($word)
    _podkeeper_read_help
  else
    operands+=($word)
  fi
done

if [[ -n $type ]]; then
  case $type in
  DIR) _files -/ ;;
  FILE) _files ;;
  NODE) _podkeeper_names nodes ;;
  *'|'*) compadd -- ${(s:|:)type} ;;
  *) _message $type ;;
  esac
elif [[ $PREFIX == -* ]]; then
  # A long flag's summary is on the line below it.
  for word in ${(f)${help//$'\n   '/  }}; do
    [[ $word == (#b)'  '(-?,|)(--[a-z-]##)(' '[^ ]##|)'  '' '#([^ ]*) ]] && choices+=("$match[2]:$match[4]")
  done
  _describe flag choices
elif [[ $help == *$'\nSubcommands:'* ]]; then
  for word in ${(f)${${help#*$'\nSubcommands:\n'}%%$'\n\n'*}}; do choices+=("${${word#  }/ ##/:}"); done
  _describe command choices
else
  case $command:$#operands in
  (get|describe|delete):0) compadd pods deployments replicasets statefulsets daemonsets jobs cronjobs services nodes configmaps secrets pvc pv events ;;
  scale:0) compadd deployments replicasets statefulsets ;;
  top:0) compadd nodes pods ;;
  (get|describe|delete|scale):* | top:1 | (logs|exec|port-forward):0)
    _podkeeper_names ${operands[1]:-pods}
    ;;
  reboot:*) _podkeeper_names nodes ;;
  volume\ (move|snapshots|restore):0 | volume\ (backup|cancel):*) _podkeeper_names pvc ;;
  run:0) _files -/ ;;
  (validate|backup|restore|image\ import):*) _files ;;
  *) return 1 ;;
  esac
fi
