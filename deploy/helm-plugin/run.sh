# Helm 4 discards a post-renderer's errors and warnings, so they go to the terminal if there is one.
if (: >/dev/tty) 2>/dev/null; then exec 2>/dev/tty; fi
exec shadowshift "$@"
