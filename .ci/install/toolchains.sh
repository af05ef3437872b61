#!/usr/bin/env bash
# The build tools and test runners whose projects gate must copy faithfully and verify.
set -euo pipefail

conda=(go-nocgo=1.26.3)
packages=(jest@30.5.2 pnpm@10.34.11)
here="$TOOLS/toolchains"

command -v cargo > /dev/null || conda+=(rust=1.95.0)
mkdir -p "$TOOLS/bin" "$here"
if [[ "$(cat "$here/installed" 2>/dev/null)" != "${conda[*]} ${packages[*]}" ]]; then
    rm -rf "$here/conda"
    micromamba create --quiet --yes --prefix "$here/conda" --channel conda-forge "${conda[@]}"
    npm install --prefix "$here" --no-audit --no-fund --save-exact "${packages[@]}"
    echo "${conda[*]} ${packages[*]}" > "$here/installed"
fi
for program in "$here"/conda/bin/{go,cargo,rustc,rustdoc} "$here"/node_modules/.bin/{jest,pnpm}; do
    if [[ -e "$program" ]]; then
        ln -sf "$program" "$TOOLS/bin/"
    fi
done
