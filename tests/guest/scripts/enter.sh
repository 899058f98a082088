# Runs a script in the private root, which is read-only but for CASE (as /case) and some empty, temporary directories.
# The caller has made new mount, network and process namespaces.
#
#   enter.sh ROOT CASE SCRIPT [ARGUMENT...]
set -eu
root=$1
case=$2
script=$3
shift 3

mount --bind -o ro "$root" "$root"
mount --bind "$case" "$root/case"
mount -t proc proc "$root/proc"
# systemd-networkd waits for udev unless /sys is read-only.
mount -t sysfs -o ro sysfs "$root/sys"
for name in dev run tmp etc/netplan; do
  mount -t tmpfs -o mode=755 tmpfs "$root/$name"
done
cp -a /dev/null /dev/urandom "$root/dev"
cp "$script" "$root/tmp/script.sh"
exec chroot "$root" /usr/bin/env -i PATH=/usr/sbin:/usr/bin LC_ALL=C.UTF-8 /bin/sh /tmp/script.sh "$@"
