#!/usr/bin/env bash
# Builds archives for Linux and macOS, and .deb packages, in dist/. It needs only Go and tar.
#
#   configs/release.sh VERSION [OS/ARCH ...]
set -euo pipefail
cd "$(dirname "$0")/.."

version=${1:?usage: configs/release.sh VERSION [OS/ARCH ...]}
version=${version#v}
shift
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist=${DIST:-dist}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$dist"

for target in "$@"; do
  os=${target%/*} arch=${target#*/}
  name="hansa_${version}_${os}_${arch}"
  mkdir "$work/$name"
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -o "$work/$name/hansa" \
    -ldflags "-s -w -X github.com/hansa-node/hansa/node/version.release=v$version" ./cmd/hansa
  cp -R README.md CHANGELOG.md LICENSE docs "$work/$name/"
  tar -C "$work" -czf "$dist/$name.tar.gz" "$name"
  if [ "$os" = linux ]; then
    VERSION=$version ARCH=$arch STAGE="$work/$name" go run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0 \
      package --config configs/deb/nfpm.yaml --packager deb --target "$dist/hansa_${version}_${arch}.deb"
  fi
done

cd "$dist"
if command -v sha256sum >/dev/null; then sha256sum hansa_"$version"_*; else shasum -a 256 hansa_"$version"_*; fi | tee SHA256SUMS
