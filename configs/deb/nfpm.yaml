name: hansa
arch: ${ARCH}
version: ${VERSION}
section: net
maintainer: The Hansa maintainers
description: A peer-to-peer node for organisations whose AI agents share one record
homepage: https://github.com/hansa-node/hansa
license: Apache-2.0
depends: [passwd]
suggests: [git, bubblewrap, python3]
contents:
  - { src: "${STAGE}/hansa", dst: /usr/bin/hansa, expand: true, file_info: { mode: 0755 } }
  - { src: configs/hansa.service, dst: /lib/systemd/system/hansa.service, file_info: { mode: 0644 } }
  # It may hold an invite.
  - { src: configs/deb/default, dst: /etc/default/hansa, type: "config|noreplace", file_info: { mode: 0600 } }
  - { src: README.md, dst: /usr/share/doc/hansa/README.md }
  - { src: CHANGELOG.md, dst: /usr/share/doc/hansa/CHANGELOG.md }
  - { src: LICENSE, dst: /usr/share/doc/hansa/copyright }
  - { src: docs, dst: /usr/share/doc/hansa/docs, type: tree }
scripts:
  postinstall: configs/deb/postinst
  preremove: configs/deb/prerm
