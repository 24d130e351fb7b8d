# shellcheck shell=bash disable=SC2154 # the parts of test-release share its variables
# The checks that run in a new Debian system, which has only what they install.

# new_root NAME: a minimal system, with the checkout's files in /reel.
new_root() {
    local base=$work/debian to=$work/$1
    [[ $(id -u) == 0 ]] || die "a new root needs the rights of root"
    if [[ ! -d $base ]]; then
        rm -rf "$base.new"
        debootstrap --variant=minbase bookworm "$base.new"
        cp /etc/hosts "$base.new/etc"
        printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$base.new/usr/sbin/policy-rc.d" # no daemons
        mv "$base.new" "$base"
    fi
    rm -rf --one-file-system "$to"
    cp -a "$base" "$to"
    mkdir "$to/reel"
    git -C "$root" ls-files -z --cached --others --exclude-standard |
        tar -C "$root" --null -T - -c | tar -C "$to/reel" -x
}

# in_root NAME: runs the commands on standard input. The mounts end with them.
in_root() {
    # shellcheck disable=SC2016 # the inner shell expands these
    unshare --mount bash -ec '
        for folder in proc sys dev; do mount --rbind "/$folder" "$0/$folder"; done
        exec chroot "$0" env -i -C /reel HOME=/root DEBIAN_FRONTEND=noninteractive \
            PATH=/usr/sbin:/usr/bin:/sbin:/bin bash -euxo pipefail -c "$1"' \
        "$work/$1" "$(cat)" </dev/null
}

check_clean() {
    new_root clean
    in_root clean <<'END'
        scripts/train | tee result
        awk -F 'test_accuracy=' 'END { exit !($2 + 0 >= 0.912) }' result
        scripts/test
        scripts/setup package
        cd build && cpack
END
    new_root deb
    cp "$work"/clean/reel/build/packages/reel_*.deb "$work/deb"
    in_root deb <<'END'
        apt-get update
        apt-get install -y --no-install-recommends /reel_*.deb gcc libc6-dev pkg-config
        cc tests/release/consumer/train.c $(pkg-config --cflags --libs reel) -o /tmp/train
        tests/release/resumes.sh /tmp/train
        cc tests/release/consumer/train.c -lreel -lm -o /tmp/train
        tests/release/resumes.sh /tmp/train
        reel --version
END
}

check_aarch64() {
    new_root aarch64
    in_root aarch64 <<'END'
        dpkg --add-architecture arm64
        apt-get update
        apt-get install -y --no-install-recommends gcc-aarch64-linux-gnu cmake ninja-build qemu-user \
            libc6-dev-arm64-cross {libc6,libopenblas-openmp,libsleef,libhdf5,zlib1g}-dev:arm64 \
            {libjansson,libdeflate,libzip,libjpeg,libpng,libpcre2,libcmocka}-dev:arm64 libgomp1:arm64
        scripts/build -DREEL_WERROR=ON -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
            -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64 \
            reel reel_command fashion_mnist test_op_table test_reference test_philox
        cd build && ctest --output-on-failure --no-tests=error --timeout 3600 -j 2 -R '^(op_table|reference|philox)$'
END
}
