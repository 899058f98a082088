# Passes /case/data through cloud-init and netplan. If both accept it, networkd's files are in /case/networkd.
# Otherwise /case/rejection has the reason. Any other exit status than 0 is a fault of the test.
#
#   convert.sh KIND [--mac NAME,MAC]...
set -eu
kind=$1
shift

# With / as the directory, every version of cloud-init writes to /etc/netplan.
if ! cloud-init devel net-convert --network-data /case/data --kind "$kind" --directory / \
  --distro ubuntu --output-kind netplan "$@" >/case/log 2>&1; then
  mv /case/log /case/rejection
  exit
fi
cp /etc/netplan/50-cloud-init.yaml /case/netplan.yaml

generate=/usr/libexec/netplan/generate
[ -x "$generate" ] || generate=/usr/lib/netplan/generate
if ! "$generate" --root-dir / >/case/log 2>&1; then
  mv /case/log /case/rejection
  exit
fi
mkdir -p /run/systemd/network
cp -r /run/systemd/network /case/networkd
