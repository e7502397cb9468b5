#!/bin/sh
# VS Code starts this. An installed copy finds its own softwarp; one that was moved needs the PATH.
own=$(dirname "$(readlink -f "$0")")/../../../bin/softwarp
[ -x "$own" ] || own=softwarp
exec "$own" debug --dap
