#!/usr/bin/env bash
# A browser for the review page, a terminal for the board, and Alertmanager for the wake URLs.
# Debian keeps only one version of each package, so its release is the pin.
set -euo pipefail

mkdir -p "$TOOLS/bin"
if ! hash chromium chromedriver ip tmux 2> /dev/null; then
    apt-get update -qq
    apt-get install -y -qq --no-install-recommends chromium chromium-driver fonts-dejavu-core iproute2 tmux
fi

# Unpacked and not installed, because installing it would start a service.
if [[ ! -x "$TOOLS/bin/alertmanager" ]]; then
    apt-get update -qq
    mkdir -p "$TOOLS/alertmanager"
    cd "$TOOLS/alertmanager"
    apt-get download -qq prometheus-alertmanager
    dpkg-deb --extract prometheus-alertmanager_*.deb .
    ln -sf "$PWD/usr/bin/prometheus-alertmanager" "$TOOLS/bin/alertmanager"
fi
# Debian's build looks for its templates in this one place.
if [[ ! -e /usr/share/prometheus/alertmanager ]]; then
    mkdir -p /usr/share/prometheus
    ln -sfn "$TOOLS/alertmanager/usr/share/prometheus/alertmanager" /usr/share/prometheus/alertmanager
fi
