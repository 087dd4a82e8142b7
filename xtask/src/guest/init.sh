#!/bin/busybox sh
# Loads the drivers and leaves the rest to the agent: it starts as PID 1 with no environment,
# nothing mounted and `lo` down.
set -e
/bin/busybox --install -s /bin
export PATH=/bin

mount -t proc proc /proc
grep -qw sandwire_test_guest=1 /proc/cmdline
umount /proc

for module in /modules/*; do insmod "$module"; done
echo early >/tmp/early
echo 'ci:x:1000:1000::/home/ci:/bin/sh' >/etc/passwd
printf 'ci:x:1000:\nstaff:x:50:ci\n' >/etc/group
mkdir -p /home/ci
chown 1000:1000 /home/ci
# Unless the image has systemd, and our units for it.
if [ -d /deploy ]; then
    echo 'root:x:0:0::/root:/bin/sh' >>/etc/passwd
    echo 'root:x:0:' >>/etc/group
    echo 0123456789abcdef0123456789abcdef >/etc/machine-id
    mkdir -p /root /usr/local/bin /etc/systemd/system /etc/systemd/user
    mv /bin/sandwire-* /usr/local/bin
    cp /deploy/sandwire-agent.service /etc/systemd/system
    cp /deploy/sandwire-guardian.service /etc/systemd/user
    exec /lib/systemd/systemd --unit=sandwire-agent.service --default-standard-output=tty
fi
# The other words are what a kernel and a VMM may put around ours.
exec env -i /bin/sandwire-agent nomodules serve --listen vsock:1024 earlycon=pl011 root=/dev/vda rw
