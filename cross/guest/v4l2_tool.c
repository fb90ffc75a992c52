/* What the guest's tests need of V4L2, since busybox has none of it.
 *   v4l2_tool DEVICE set CONTROL VALUE     sets one of vivid's controls
 *   v4l2_tool DEVICE pad ROW_BYTES         makes it 640x480 YUYV with padded rows
 *   v4l2_tool DEVICE play FOURCC FILE...   feeds a loopback device these 640x480 frames, four a second, for ever */

#include <err.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { WIDTH = 640, HEIGHT = 480, FRAME_INTERVAL_US = 250000 };

static void set_format(int device, unsigned type, const char *code, unsigned row_bytes) {
    struct v4l2_format format = {.type = type, .fmt.pix = {.width = WIDTH, .height = HEIGHT, .bytesperline = row_bytes}};
    format.fmt.pix.pixelformat = v4l2_fourcc(code[0], code[1], code[2], code[3]);
    if (ioctl(device, VIDIOC_S_FMT, &format)) err(1, "setting the format");
}

static void play(int device, const char *path) {
    static char frame[2 * WIDTH * HEIGHT];
    int file = open(path, O_RDONLY);
    ssize_t length = read(file, frame, sizeof frame);
    if (length <= 0 || write(device, frame, length) != length) err(1, "%s", path);
    close(file);
    usleep(FRAME_INTERVAL_US);
}

int main(int count, char **words) {
    if (count < 4) errx(2, "too few arguments");
    int device = open(words[1], O_RDWR);
    if (device < 0) err(1, "%s", words[1]);
    if (!strcmp(words[2], "pad")) {
        set_format(device, V4L2_BUF_TYPE_VIDEO_CAPTURE, "YUYV", atoi(words[3]));
    } else if (!strcmp(words[2], "set") && count == 5) {
        struct v4l2_control control = {.id = strtoul(words[3], NULL, 0), .value = atoi(words[4])};
        if (ioctl(device, VIDIOC_S_CTRL, &control)) err(1, "setting the control %s", words[3]);
    } else if (!strcmp(words[2], "play") && count > 4) {
        set_format(device, V4L2_BUF_TYPE_VIDEO_OUTPUT, words[3], 0);
        for (int index = 0;; index++) play(device, words[4 + index % (count - 4)]);
    } else {
        errx(2, "unknown command");
    }
    return 0;
}
