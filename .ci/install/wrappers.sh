#!/usr/bin/env bash
# The schedulers and shells that the wrappers, the service and completion are tested with.
# Debian keeps only one version of each package, so its release is the pin.
set -euo pipefail

mkdir -p "$TOOLS/bin"
for program in curl fish shellcheck systemd-analyze zsh; do
    if ! command -v "$program" > /dev/null; then
        apt-get update -qq
        apt-get install -y -qq --no-install-recommends curl fish shellcheck systemd zsh
    fi
done

# Unpacked and not installed, because installing it would start a service.
if [[ ! -x "$TOOLS/bin/cron" ]]; then
    apt-get update -qq
    mkdir -p "$TOOLS/cron"
    cd "$TOOLS/cron"
    apt-get download -qq cron
    dpkg-deb --extract cron_*.deb .
    ln -sf "$PWD/usr/sbin/cron" "$TOOLS/bin/cron"
fi
