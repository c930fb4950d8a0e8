#!/bin/sh
# Runs manual.mjs on Debian 13's Docker: in namespaces of its own, or with --emulate in QEMU, with a kernel that has
# AppArmor. Needs root and about 15 GB. The guest has no network, so the images are built here, and kept in .tools/docker.
set -eu
cd "$(dirname "$0")/../.."
work=$PWD/.tools/docker
guest=$work/guest
release=920a359
for program in buildah mmdebstrap micromamba ${1:+qemu-system-x86_64 mkfs.ext4}; do
  command -v $program >/dev/null || { echo "There is no Docker engine here, and the guest needs $program." >&2 && exit 2; }
done
sh deploy/setup.sh full
mkdir -p "$work"
builder() { buildah --root "$work/storage" --runroot "$work/run" --storage-driver overlay "$@"; }

make_guest() {
  rm -rf "$guest"
  packages=linux-image-cloud-amd64,systemd,systemd-sysv,dbus,udev,apparmor,docker.io,docker-cli,docker-compose,iptables
  mmdebstrap --variant=important --include=$packages,git,busybox-static trixie "$guest"
  # Not uid 1000, which the containers run as.
  chroot "$guest" useradd --create-home --uid 1500 --groups docker owner
  cp "$(command -v node)" .tools/bin/nats "$guest/usr/local/bin/"
  touch "$guest/.made"
}

# The official image cannot be pulled. This one has the same release of NATS, and a wget for the health check.
make_nats_image() {
  image=$(builder from scratch)
  root=$(builder mount "$image")
  install -D -t "$root/bin" "$guest/usr/bin/busybox"
  ln -s busybox "$root/bin/wget"
  install .tools/bin/nats-server-newer "$root/bin/nats-server"
  for library in $(chroot "$guest" ldd /usr/bin/true | grep -o '/[^ ]*'); do install -D "$guest$library" "$root$library"; done
  builder config --env PATH=/bin "$image"
  builder commit --quiet --rm "$image" localhost/nats
}

make_release_image() {
  image=$(builder from --pull-never localhost/nightkeep)
  root=$(builder mount "$image")
  rm -rf "$root/opt/nightkeep/dist" "$root/opt/nightkeep/deploy"
  for part in dist deploy package.json; do cp -a .tools/releases/$release*/$part "$root/opt/nightkeep/"; done
  builder commit --quiet --rm "$image" localhost/release
}

# with_engine SCRIPT OPTION...: starts the guest's dockerd where it sees no network, process or cgroup of this host.
with_engine() {
  unshare --mount --net --pid --cgroup --ipc --uts --fork --kill-child sh -ec '
    mount --rbind "$0" "$0" && cd "$0"
    mount -t proc proc proc && mount -t sysfs sysfs sys && mount -t cgroup2 cgroup2 sys/fs/cgroup
    mount --rbind /dev dev && mount -t tmpfs tmpfs run
    pivot_root . mnt && umount --lazy /mnt
    exec env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin sh -ec "$@"' "$guest" '
    ip link set lo up
    dockerd --storage-driver overlay2 "$@" >/run/log 2>&1 &
    trap "kill $! && wait" EXIT
    until docker info >/dev/null 2>&1; do kill -0 $! || { cat /run/log; exit 1; }; sleep 1; done
    eval "$0"' "$@"
}

# Under emulation this would take a third of an hour.
load_images() {
  rm -rf "$guest/var/lib/docker" "$guest/images"
  mkdir "$guest/images"
  builder push --quiet localhost/nightkeep "docker-archive:$guest/images/1.tar:nightkeep:HEAD"
  builder push --quiet localhost/release "docker-archive:$guest/images/2.tar:nightkeep:$release"
  builder push --quiet localhost/nats "docker-archive:$guest/images/3.tar:$(sed -n 's/.*image: \(.*\/nats:.*\)/\1/p' docker-compose.yml)"
  with_engine 'for archive in /images/*.tar; do docker load --quiet --input $archive; done' --iptables=false --bridge=none
  rm -rf "$guest/images"
}

put_clone() {
  rm -rf "$guest/srv/nightkeep"
  git clone --quiet --no-local . "$guest/srv/nightkeep"
  git -C "$guest/srv/nightkeep" checkout --quiet -B main
  chown -R 1500 "$guest/srv/nightkeep"
}

write_disk() {
  rm -f "$work/disk.raw"
  cat >"$guest/etc/systemd/system/trial.service" <<'UNIT'
[Unit]
Requires=docker.service
After=docker.service
SuccessAction=poweroff-force
FailureAction=poweroff-force
[Service]
Type=oneshot
User=owner
Environment=NIGHTKEEP_TEST_GUEST=emulated
ExecStart=+apparmor_parser --replace /srv/nightkeep/deploy/apparmor/nightkeep-bwrap
ExecStart=sh -ec 'docker version; docker compose version; node /srv/nightkeep/test/docker/manual.mjs; echo The manual holds.'
StandardOutput=file:/dev/ttyS1
UNIT
  ln -sf ../trial.service "$guest/etc/systemd/system/multi-user.target.wants/"
  mkfs.ext4 -q -d "$guest" "$work/disk.raw" 12G
}

[ -e "$guest/.made" ] || make_guest
sh test/image/build.sh "$work"
make_nats_image
make_release_image
load_images
put_clone
if [ $# = 0 ]; then
  with_engine 'docker version; docker compose version
    setpriv --reuid=1500 --regid=1500 --init-groups env HOME=/home/owner NIGHTKEEP_TEST_GUEST=direct \
      node /srv/nightkeep/test/docker/manual.mjs'
  exit
fi
write_disk
echo "Starting the guest. Its console is in $work/console.log."
timeout --foreground 4h qemu-system-x86_64 -accel tcg,thread=multi,tb-size=1024 -cpu qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt \
  -smp 2 -m 6G -nic none -display none -monitor none -no-reboot -device virtio-rng-pci \
  -kernel "$guest"/boot/vmlinuz-* -initrd "$guest"/boot/initrd.img-* \
  -append 'root=/dev/vda rw console=ttyS0 mitigations=off nowatchdog panic=1' \
  -drive file="$work/disk.raw",format=raw,if=virtio,cache=unsafe \
  -serial file:"$work/console.log" -serial stdio </dev/null | tee "$work/trial.log"
grep -q '^The manual holds' "$work/trial.log"
