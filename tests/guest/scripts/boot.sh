# Runs systemd-networkd on the files in /case/networkd, and writes what the kernel then has to /case/WORLD.
#
#   boot.sh WORLD ENDPOINT
#
# Each line of /case/links is `NAME MAC [ADDRESS...]`. Each link leads to a router in a namespace of its own, which has
# those addresses and ENDPOINT. If WORLD is `offering`, each router also offers DHCP and router advertisements.
set -eu
world=$1
endpoint=$2
result=/case/$world
mkdir -p "$result" /run/systemd/network /run/systemd/netif
chown systemd-network:systemd-network /run/systemd/netif

# A veth has no permanent MAC address.
for file in /case/networkd/*.network; do
  sed s/^PermanentMACAddress=/MACAddress=/ "$file" >"/run/systemd/network/${file##*/}"
done

# Duplicate address detection only costs time, and would take a next hop that is the guest's own address for a duplicate.
no_detection='echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad'
sh -c "$no_detection"
ip link set lo up

number=0
while read -r name mac addresses; do
  router=router$number
  ip netns add "$router"
  in_router="nsenter --net=/run/netns/$router"
  $in_router sh -c "$no_detection"
  ip link add name "$name" address "$mac" type veth peer name wire mtu 9000 netns "$router"
  {
    echo "link set lo up"
    echo "link set wire up"
    echo "address add 100.64.$number.1/24 dev wire"
    echo "address add fd00:64:$number::1/64 dev wire"
    for address in $addresses $endpoint; do
      echo "address replace $address dev wire"
    done
    echo "route add 0.0.0.0/0 dev wire"
    echo "route add ::/0 dev wire"
  } | $in_router ip -batch -
  # A real endpoint cannot answer a link-local address.
  case $endpoint in
    *:*) $in_router ip -6 rule add from "$endpoint" to fe80::/10 prohibit ;;
  esac
  if [ "$world" = offering ]; then
    $in_router dnsmasq --conf-file=/dev/null --port=0 --user=root --group=root --pid-file= --leasefile-ro --no-ping \
      --log-facility="$result/dnsmasq$number.log" --interface=wire --enable-ra \
      --dhcp-range="100.64.$number.100,100.64.$number.200" \
      --dhcp-range="fd00:64:$number::100,fd00:64:$number::200,slaac,64"
  fi
  number=$((number + 1))
done </case/links

SYSTEMD_LOG_TARGET=console /usr/lib/systemd/systemd-networkd >"$result/networkd.log" 2>&1 &
networkd=$!

state() {
  ip -brief address
  ip -4 route
  ip -6 route | sed 's/expires [0-9]*sec//'
}

# A link with a dead route or without an answer from DHCP is never "configured", so the test waits until networkd has
# brought up every link, and nothing has changed for three seconds.
quiet=0
rounds=0
before=
while [ "$quiet" -lt 6 ]; do
  sleep 0.5
  kill -0 "$networkd"
  now=$(state)
  if [ "$now" = "$before" ] && ! echo "$now" | grep -q ' DOWN '; then
    quiet=$((quiet + 1))
  else
    quiet=0
  fi
  before=$now
  rounds=$((rounds + 1))
  if [ "$rounds" -gt 120 ]; then
    echo "The network did not settle: $now" >&2
    exit 1
  fi
done

ip -json address >"$result/addresses.json"
ip -json -4 route >"$result/routes4.json"
ip -json -6 route >"$result/routes6.json"
ip -json route get "$endpoint" >"$result/way.json" 2>/dev/null || echo '[]' >"$result/way.json"
if ping -n -c 1 -W 3 "$endpoint" >"$result/ping.log" 2>&1; then
  : >"$result/answered"
fi
state >"$result/state"
grep ADMIN_STATE /run/systemd/netif/links/* >>"$result/state"
