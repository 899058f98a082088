# Downloads Debian's packages and unpacks them into DIRECTORY/root. Nothing is installed, and no package's scripts run.
#
#   unpack.sh DIRECTORY RELEASE PACKAGE...
set -eu
directory=$1
release=$2
shift 2

mirror=${NETPLAN_TEST_MIRROR:-$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m 1 '/debian/*$' || true)}
if [ -z "$mirror" ]; then
  echo "apt knows no Debian mirror. Set NETPLAN_TEST_MIRROR." >&2
  exit 1
fi

# apt gets a state of its own, in which nothing is installed, so that it downloads every dependency.
apt=$directory/apt
mkdir -p "$apt/lists/partial" "$apt/archives/partial" "$apt/none"
: >"$apt/status"
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $release main" >"$apt/sources.list"
cat >"$apt/apt.conf" <<END
#clear APT::Update;
#clear Acquire::IndexTargets::deb::DEP-11;
Dir::Etc::SourceList "$apt/sources.list";
Dir::Etc::SourceParts "$apt/none";
Dir::State "$apt";
Dir::State::Lists "$apt/lists";
Dir::State::status "$apt/status";
Dir::Cache "$apt";
Dir::Cache::archives "$apt/archives";
Acquire::Languages "none";
APT::Sandbox::User "root";
END
apt-get -c "$apt/apt.conf" --quiet --error-on=any update
apt-get -c "$apt/apt.conf" --quiet --yes --no-install-recommends --download-only install "$@"

root=$directory/root
for name in bin sbin lib lib64; do
  mkdir -p "$root/usr/$name"
  ln -s "usr/$name" "$root/$name"
done
for package in "$apt"/archives/*.deb; do
  dpkg-deb --fsys-tarfile "$package" | tar --extract --keep-directory-symlink --directory "$root"
  dpkg-deb --show "$package" >>"$directory/versions"
done
rm -r "$apt"

mkdir -p "$root/case" "$root/dev" "$root/proc" "$root/sys" "$root/run" "$root/tmp" "$root/etc/netplan"
printf '%s\n' root:x:0:0::/:/bin/sh systemd-network:x:998:998::/:/bin/false >"$root/etc/passwd"
printf '%s\n' root:x:0: systemd-network:x:998: >"$root/etc/group"
echo 0123456789abcdef0123456789abcdef >"$root/etc/machine-id"
# cloud-init imports a library that does not start without a certificate.
mkdir -p "$root/etc/ssl/certs"
cp "$(find "$root/usr/share/ca-certificates" -name '*.crt' -print -quit)" "$root/etc/ssl/certs/ca-certificates.crt"

# Without compiled modules, each start of cloud-init takes several times as long.
unshare --net chroot "$root" /bin/sh -c '/usr/bin/python3 -m compileall -qq /usr/lib/python3* || true'
