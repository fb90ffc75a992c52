# Runs in the emulated machine. The file `parts` names which of the functions at the end to call.
set -eu

PATIENCE_S=400
PORT=8080
# vivid's controls.
DROP_PERCENT=0xf0f040 DISCONNECT=0xf0f041 CORRUPT_FRAME=0xf0f042 REQBUFS_ERROR=0xf0f043 QBUF_ERROR=0xf0f044
STREAMON_ERROR=0xf0f045 FATAL_QUEUE_ERROR=0xf0f046 TEXT_OVERLAY=0xf0f001

fail() {
    echo "FAILED: $*"
    tail -n 8 events log
    exit 1
}

start() {
    : >events
    ./jhalak run --json --models . "$@" >events 2>log &
    jhalak=$!
}

stop() {
    kill $jhalak
    wait $jhalak || fail "it did not stop cleanly"
}

# expect FILE TEXT [COUNT]: waits until so many of its lines hold the text.
expect() {
    deadline=$(($(date +%s) + PATIENCE_S))
    until [ "$(grep -c -- "$2" "$1")" -ge "${3:-1}" ]; do
        kill -0 $jhalak || fail "it exited before $2"
        [ "$(date +%s)" -lt $deadline ] || fail "$1 never held $2"
        sleep 1
    done
}

# Sends the picture that jhalak sees to the host, which compares them.
snapshot() {
    for attempt in $(seq 60); do
        wget -q -O picture http://127.0.0.1:$PORT/api/picture 2>/dev/null && [ -s picture ] && break
        sleep 1
    done
    [ -s picture ] || fail "no picture in $1"
    echo "picture $1 $(base64 -w0 picture)" >/dev/ttyS0
    rm picture
}

# Drawing video is slow in an emulator, and the detector slower still, so these tests use a tiny one.
watch_vivid() {
    start "$@" --detector tiny.onnx --only giraffe --http 127.0.0.1:$PORT
}

kernels() {
    ./kernel-tests --quiet
    ./jhalak doctor cat.jpg --models . | grep "fastest first: $(cat kernel),"
}

footage() {
    for format in YUYV MJPG; do
        ./v4l2_tool /dev/video10 play $format $format/* &
        player=$!
        sleep 2
        start /dev/video10 --name $format --serial /dev/ttyS0 --serial-format json
        expect events '"caption"'
        stop
        kill $player
        wait $player || true
        echo "ok: footage as $format"
    done
}

formats() {
    for choice in 0:YUYV 0:UYVY 0:NV12 0:NV21 0:YU12 0:RGB3 0:BGR3 0:GREY 1:YUYV 1:NV12 1:NM12 1:YM12 0:padded; do
        device=/dev/video${choice%:*} format=${choice#*:}
        ./v4l2_tool $device set $TEXT_OVERLAY 2
        if [ $format = padded ]; then
            ./v4l2_tool $device pad 1408
            watch_vivid $device
            expect log 'YUYV, bytes a row \[1408\]'
        else
            watch_vivid $device --camera-format $format
            expect log "640x480 $format"
        fi
        snapshot $choice
        stop
        echo "ok: $format from $device"
    done
}

faults() {
    mkdir -p /dev/v4l/by-id
    ln -s /dev/video0 /dev/v4l/by-id/camera
    inject() { ./v4l2_tool /dev/video0 set "$1" "${2:-1}"; }
    losses=0
    is_lost() { expect events camera_lost $((losses += 1)); }
    is_back() {
        expect events '"state":"ok"' $((losses + 1))
        echo "ok: $1"
    }
    held() { echo "$(ls -l /proc/$jhalak/fd | grep -c /dev/video) $(grep -c /dev/video /proc/$jhalak/maps)"; }

    watch_vivid /dev/v4l/by-id/camera
    expect events '"objects"'
    held_at_first=$(held)
    ./jhalak run /dev/video0 --models . 2>&1 | grep -q 'the camera is busy' || fail "a busy camera was not named"

    inject $CORRUPT_FRAME
    for round in 1 2 3; do kill -STOP $jhalak && kill -CONT $jhalak && sleep 1; done
    snapshot 0:after-signals
    ! grep -q camera_lost events || fail "a corrupt frame or a signal lost the camera"
    echo "ok: a corrupt frame, and signals"

    inject $DROP_PERCENT 100 && is_lost
    inject $DROP_PERCENT 0
    is_back "a stall"
    inject $QBUF_ERROR && is_lost
    is_back "a QBUF error"
    inject $FATAL_QUEUE_ERROR && is_lost
    is_back "a fatal queue error"
    # These two strike at the next opening, which the fatal error brings about.
    for fault in $REQBUFS_ERROR $STREAMON_ERROR; do
        inject $fault && inject $FATAL_QUEUE_ERROR && is_lost
        is_back "the fault $fault on reopening"
    done
    inject $DISCONNECT && is_lost
    is_back "unplugging"
    [ "$(held)" = "$held_at_first" ] || fail "it held $held_at_first descriptors and mappings, and now holds $(held)"

    ln -sf /dev/video1 /dev/v4l/by-id/camera
    inject $DISCONNECT && is_lost
    is_back "returning as another device"
    ls -l /proc/$jhalak/fd | grep -q /dev/video1 || fail "it did not follow the link"
    snapshot 1:after-faults
    stop
}

ip link set lo up
for part in $(cat parts); do $part; done
