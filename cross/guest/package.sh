# Runs under systemd in the emulated Debian.
set -euo pipefail
trap 'echo "FAILED: $BASH_COMMAND"; journalctl --no-pager --unit jhalak --lines 20' ERR
cd /test

metric() {
    exec 3<>/dev/tcp/127.0.0.1/8080
    printf 'GET /metrics HTTP/1.0\r\nHost: localhost\r\n\r\n' >&3
    grep -F "jhalak_$1 " <&3 | cut -d' ' -f2
}
waiting() { metric 'output_waiting_events{output="mqtt"}'; }
until_captioned() {
    for _ in $(seq 300); do
        [ "$(metric 'events_total{type="caption"}')" = 0 ] || return 0
        sleep 1
    done
    return 1
}

dpkg --install first.deb models.deb
systemd-analyze verify --man=no jhalak.service
[ "$(systemctl is-active jhalak || true)" = inactive ]
[ "$(jhalak models list --models /usr/share/jhalak/models | grep -c present)" = 4 ]
echo "ok: installed"

# The broker is not there, so events stay in the outbox.
settings='http = "127.0.0.1:8080"\nmqtt = "mqtt://127.0.0.1:1883"\nserial = "/dev/ttyS0"'
sed -i "s|^#source|$settings\nsource|; s|^#detector.*|detector = \"/test/yolo_style.onnx\"|" /etc/jhalak/jhalak.toml
chmod -R a+rX /test
cp /etc/jhalak/jhalak.toml edited.toml
systemctl enable --now jhalak
until_captioned
[ "$(stat --format %U "/proc/$(systemctl show --value --property MainPID jhalak)")" = jhalak ]
[ "$(metric 'output_up{output="serial"}')" = 1 ]
waiting_before=$(waiting)
echo "ok: the hardened service captions a camera; $(systemd-analyze security jhalak.service | tail -n1)"

dpkg --force-confold --install later.deb
until_captioned
cmp edited.toml /etc/jhalak/jhalak.toml
[ "$(waiting)" -ge $((waiting_before + 2)) ]
[ "$(systemctl show --value --property NRestarts jhalak)" = 0 ]
echo "ok: upgraded and restarted, with its config and the $waiting_before events of its outbox"

dpkg --remove jhalak-models jhalak
[ "$(systemctl is-active jhalak || true)" = inactive ]
[ -f /etc/jhalak/jhalak.toml ] && [ -f /var/lib/jhalak/outbox-camera.redb ] || false
dpkg --purge jhalak-models jhalak
[ -z "$(find /etc /usr /var -name '*jhalak*')" ]
echo "ok: removed, and purged"
echo "All passed."
