#!/bin/bash
# `deb.sh PERCH FOLDER` makes a Debian package of that executable in that folder.
set -euo pipefail
umask 022

perch=$1 folder=$2
here=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tree=$work/debian/perch

DESTDIR=$tree UNIT_FOLDER=/lib/systemd/system ZSH_FOLDER=vendor-completions \
    "$here/install.sh" install "$perch" /usr
install -D -m 600 "$here/perch.default" "$tree/etc/default/perch" # it may get a password
strip --strip-debug "$tree/usr/bin/perch" "$tree/usr/lib/libperch.so.0"
gzip -9n "$tree"/usr/share/man/man1/*

echo "Source: perch" >"$work/debian/control"
mkdir "$tree/DEBIAN"
depends=$(cd "$work" && dpkg-shlibdeps -O debian/perch/usr/{bin/perch,lib/libperch.so.0})
version=$("$perch" --version | cut -d' ' -f2)
echo "libperch 0 perch (>= $version)" >"$tree/DEBIAN/shlibs"
echo "activate-noawait ldconfig" >"$tree/DEBIAN/triggers"
echo /etc/default/perch >"$tree/DEBIAN/conffiles"
cat >"$tree/DEBIAN/control" <<END
Package: perch
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: The perch project
Installed-Size: $(du -sk "$tree" | cut -f1)
Depends: ${depends#*=}
Recommends: libcurl3-gnutls | libcurl4, libdebuginfod1, libtracefs1, libcapstone4 | libcapstone5
Section: devel
Priority: optional
Description: exact branch traces of running programs
 perch attaches to a live process, records its branches and calls in short
 windows at a cost of about 1%, and leaves it as it was. The profiles feed
 BOLT, AutoFDO, flame graphs and timelines. Its headers and libperch are for
 writing tools, and programs that read traces and drive attachments.
END

# The agent is never started unasked. One that runs follows an upgrade, and ends with the package.
script() { # NAME WHEN COMMANDS
    # shellcheck disable=SC2016
    printf '#!/bin/sh\nif [ "$1" = %s ] && [ -d /run/systemd/system ]; then\n    %s || true\nfi\n' \
        "$2" "$3" | install -m 755 /dev/stdin "$tree/DEBIAN/$1"
}
script postinst configure 'systemctl daemon-reload && systemctl try-restart perch-agent.service'
script prerm remove 'systemctl disable --now perch-agent.service'

dpkg-deb --root-owner-group --build "$tree" "$folder"
