/* Makes an ordinary file named "mock-card" answer as a V4L2 card, for a process that preloads this library.
 * It gives 320 x 240 YUYV at 25 frames a second, from the raw frames in $MOCK_FRAMES. Those frames are one session:
 * after the last, the card is unplugged or falls silent, as $MOCK_END says. Opening it again starts another. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { WIDTH = 320, HEIGHT = 240, RATE = 25, BYTES = WIDTH * HEIGHT * 2, BUFFERS = 32, SLOT = 1 << 18 };

static long given;
static double started;

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

static int is_card(int fd) {
    char link[40], target[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, target, sizeof target - 1) > 0 && strstr(target, "mock-card");
}

static int fail(int number) {
    errno = number;
    return -1;
}

static int next_frame(int fd, struct v4l2_buffer *buffer) {
    static char pixels[BYTES];
    int frames = open(getenv("MOCK_FRAMES"), O_RDONLY);
    int more = pread(frames, pixels, BYTES, given * BYTES) == BYTES;
    double due = started + (double)given / RATE;
    close(frames);
    if (!more && !strcmp(getenv("MOCK_END"), "unplugged")) return fail(ENODEV);
    while (!more || seconds() < due) {
        if (fcntl(fd, F_GETFL) & O_NONBLOCK) return fail(EAGAIN);
        usleep(2000);
    }
    buffer->index = given++ % BUFFERS;
    buffer->bytesused = pwrite(fd, pixels, BYTES, (long)buffer->index * SLOT);
    buffer->timestamp = (struct timeval){(long)due, (due - (long)due) * 1e6};
    return 0;
}

int ioctl(int fd, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *data = va_arg(rest, void *);
    va_end(rest);
    if (!is_card(fd)) return ((int (*)(int, unsigned long, void *))dlsym(RTLD_NEXT, "ioctl"))(fd, request, data);

    struct v4l2_buffer *buffer = data;
    struct v4l2_fmtdesc *format = data;
    struct v4l2_frmsizeenum *size = data;
    switch ((unsigned)request) {
    case (unsigned)VIDIOC_QUERYCAP:
        *(struct v4l2_capability *)data = (struct v4l2_capability){.capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING};
        return 0;
    case (unsigned)VIDIOC_ENUM_FMT:
        format->pixelformat = V4L2_PIX_FMT_YUYV;
        return format->index ? fail(EINVAL) : 0;
    case (unsigned)VIDIOC_ENUM_FRAMESIZES:
        size->type = V4L2_FRMSIZE_TYPE_DISCRETE;
        size->discrete = (struct v4l2_frmsize_discrete){WIDTH, HEIGHT};
        return size->index ? fail(EINVAL) : 0;
    case (unsigned)VIDIOC_G_FMT:
    case (unsigned)VIDIOC_S_FMT:
        ((struct v4l2_format *)data)->fmt.pix = (struct v4l2_pix_format){WIDTH, HEIGHT, V4L2_PIX_FMT_YUYV, V4L2_FIELD_NONE};
        return 0;
    case (unsigned)VIDIOC_G_PARM:
        ((struct v4l2_streamparm *)data)->parm.capture.timeperframe = (struct v4l2_fract){1, RATE};
        return 0;
    case (unsigned)VIDIOC_REQBUFS:
        ((struct v4l2_requestbuffers *)data)->count = BUFFERS;
        return ftruncate(fd, (long)BUFFERS * SLOT);
    case (unsigned)VIDIOC_QUERYBUF:
        buffer->length = BYTES;
        buffer->m.offset = buffer->index * SLOT;
        return 0;
    case (unsigned)VIDIOC_STREAMON:
        given = 0;
        started = seconds();
        return 0;
    case (unsigned)VIDIOC_DQBUF:
        return next_frame(fd, buffer);
    case (unsigned)VIDIOC_G_INPUT:
        *(int *)data = 0;
        return 0;
    case (unsigned)VIDIOC_S_INPUT:
    case (unsigned)VIDIOC_ENUMINPUT:
    case (unsigned)VIDIOC_QBUF:
    case (unsigned)VIDIOC_STREAMOFF:
        return 0;
    }
    return fail(ENOTTY);
}
