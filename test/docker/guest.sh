#!/bin/sh
# Runs manual.mjs in Debian 13 with Docker and AppArmor, under QEMU's software emulation. Needs root and about 15 GB.
# The guest has no network, so the images are built here. What can be used again is kept in .tools/docker.
set -eu
cd "$(dirname "$0")/../.."
work=$PWD/.tools/docker
guest=$work/guest
release=920a359
for program in buildah mmdebstrap micromamba qemu-system-x86_64 mkfs.ext4; do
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

# Unpacking takes a third of an hour under emulation, so the guest's own dockerd does it here. It starts no container.
load_images() {
  rm -rf "$guest/var/lib/docker" "$guest/images"
  mkdir "$guest/images"
  builder push --quiet localhost/nightkeep "docker-archive:$guest/images/1.tar:nightkeep:HEAD"
  builder push --quiet localhost/release "docker-archive:$guest/images/2.tar:nightkeep:$release"
  builder push --quiet localhost/nats "docker-archive:$guest/images/3.tar:$(sed -n 's/.*image: \(.*\/nats:.*\)/\1/p' docker-compose.yml)"
  bwrap --bind "$guest" / --dev /dev --proc /proc --ro-bind /sys /sys --tmpfs /run --unshare-net --unshare-pid \
    --cap-add ALL --die-with-parent --clearenv --setenv PATH /usr/sbin:/usr/bin sh -ec '
    dockerd --iptables=false --ip6tables=false --bridge=none --storage-driver overlay2 >/images/log 2>&1 &
    until docker info >/dev/null 2>&1; do kill -0 $! || { cat /images/log; exit 1; }; sleep 1; done
    for archive in /images/*.tar; do docker load --quiet --input $archive; done
    kill $!; wait'
  rm -rf "$guest/images"
}

write_disk() {
  rm -rf "$guest/srv/nightkeep" "$work/disk.raw"
  git clone --quiet --no-local . "$guest/srv/nightkeep"
  git -C "$guest/srv/nightkeep" checkout --quiet -B main
  chown -R 1500 "$guest/srv/nightkeep"
  cat >"$guest/etc/systemd/system/trial.service" <<'UNIT'
[Unit]
Requires=docker.service
After=docker.service
SuccessAction=poweroff-force
FailureAction=poweroff-force
[Service]
Type=oneshot
User=owner
Environment=NIGHTKEEP_TEST_GUEST=1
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
write_disk
echo "Starting the guest. Its console is in $work/console.log."
timeout --foreground 4h qemu-system-x86_64 -accel tcg,thread=multi,tb-size=1024 -cpu qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt \
  -smp 2 -m 6G -nic none -display none -monitor none -no-reboot -device virtio-rng-pci \
  -kernel "$guest"/boot/vmlinuz-* -initrd "$guest"/boot/initrd.img-* \
  -append 'root=/dev/vda rw console=ttyS0 mitigations=off nowatchdog panic=1' \
  -drive file="$work/disk.raw",format=raw,if=virtio,cache=unsafe \
  -serial file:"$work/console.log" -serial stdio </dev/null | tee "$work/trial.log"
grep -q '^The manual holds' "$work/trial.log"
