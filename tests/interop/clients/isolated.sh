#!/bin/sh
# Runs a command with only loopback, and with an /etc of its own, where the clients' managed settings are.
set -e
exec unshare --map-root-user --net --mount sh -ec '
    ip link set lo up
    own=$(mktemp -d)
    mount -t tmpfs tmpfs "$own"
    for name in passwd group hosts nsswitch.conf ld.so.cache localtime alternatives ssl fonts chromium.d; do
        if [ -e "/etc/$name" ]; then cp -RP "/etc/$name" "$own" 2>/dev/null || true; fi
    done
    touch "$own/isolated"
    mount --move "$own" /etc
    rmdir "$own"
    exec "$@"' - "$@"
