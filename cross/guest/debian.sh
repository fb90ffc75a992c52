# Runs in the emulated machine: finishes installing Debian, and boots its systemd to run package.sh.
set -eu

mkdir /debian
mount -t tmpfs -o size=90%,mode=755 debian /debian
tar -x -f debian.tar -C /debian && rm debian.tar
mv test /debian
chroot /debian /debootstrap/debootstrap --second-stage >/dev/null

cat >/debian/etc/systemd/system/test.service <<END
[Unit]
SuccessAction=exit-force
FailureAction=exit-force
[Service]
Type=oneshot
ExecStart=/bin/bash /test/package.sh
StandardOutput=append:/test/log
END
mount --rbind /dev /debian/dev
# There is no udev to do this.
chroot /debian sh -c 'chgrp video /dev/video* && chgrp dialout /dev/ttyS0 && chmod 660 /dev/video* /dev/ttyS0'
ip link set lo up
container=test unshare --pid --fork --mount chroot /debian /lib/systemd/systemd --unit=test.service --show-status=no || true
cat /debian/test/log
grep -qx 'All passed.' /debian/test/log
