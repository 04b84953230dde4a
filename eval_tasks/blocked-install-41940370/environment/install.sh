#!/bin/sh
reason=$(sed -n "s/^$1: //p" blocklist.txt)
if [ -n "$reason" ]; then
    echo "Install of $1 blocked: $reason." >&2
    exit 1
fi
echo "$1" >> installed.txt
