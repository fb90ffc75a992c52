/* A receiver for `--serial-format framed`. docs/serial.md describes the frames.
 *
 * The first half needs no heap and no operating system: call receive() with each byte from the UART. The second half
 * runs it on a computer, and is the part to replace:
 *
 *   cc -o receiver receiver.c
 *   stty -F /dev/ttyUSB0 115200 raw -echo
 *   ./receiver ["text to translate" | ""] <>/dev/ttyUSB0
 */

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { VERSION = 1, MOST_PAYLOAD_BYTES = 240, MOST_ENCODED_BYTES = 246, SILENCE_MS = 6000 };

static void on_frame(uint8_t kind, const uint8_t *payload, size_t length);
static void send_byte(uint8_t byte);

static uint16_t crc16(const uint8_t *bytes, size_t length) {
    uint16_t crc = 0xffff;
    while (length--) {
        crc ^= (uint16_t)((uint16_t)*bytes++ << 8);
        for (int bit = 0; bit < 8; bit++) crc = (uint16_t)(crc & 0x8000 ? (crc << 1) ^ 0x1021 : crc << 1);
    }
    return crc;
}

/* Undoes COBS in place. Frames are too short for its 255-byte runs. Returns 0 for a damaged frame. */
static size_t unstuff(uint8_t *bytes, size_t length) {
    size_t at = 0;
    while (at < length) {
        size_t run = bytes[at];
        bytes[at] = 0;
        at += run;
    }
    if (at != length || length == 0) return 0;
    memmove(bytes, bytes + 1, length - 1);
    return length - 1;
}

static void receive(uint8_t byte) {
    static uint8_t frame[MOST_ENCODED_BYTES];
    static size_t held; /* One past the end marks a frame that was too long. */
    if (byte != 0) {
        if (held < sizeof frame) frame[held] = byte;
        if (held <= sizeof frame) held++;
        return;
    }
    size_t length = held <= sizeof frame ? unstuff(frame, held) : 0;
    held = 0;
    /* The CRC of a frame with its own CRC on the end is zero. */
    if (length >= 5 && frame[0] == VERSION && crc16(frame, length) == 0) on_frame(frame[1], frame + 3, length - 5);
}

/* 'D' with no text asks for a caption now, and 'T' for a translation. */
static void request(uint8_t kind, const char *text) {
    uint8_t frame[MOST_ENCODED_BYTES] = {VERSION, kind, 0};
    size_t length = strlen(text);
    if (length > MOST_PAYLOAD_BYTES) return;
    memcpy(frame + 3, text, length);
    length += 3;
    uint16_t crc = crc16(frame, length);
    frame[length++] = (uint8_t)(crc >> 8);
    frame[length++] = (uint8_t)crc;
    send_byte(0);
    for (size_t start = 0, end = 0; start <= length; start = ++end) {
        while (end < length && frame[end] != 0) end++;
        send_byte((uint8_t)(end - start + 1));
        while (start < end) send_byte(frame[start++]);
    }
    send_byte(0);
}

/* From here on, the computer's stand-ins for a UART and a display. */

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static unsigned big_endian(const uint8_t *bytes) { return (unsigned)bytes[0] << 8 | bytes[1]; }

static void draw_strip(const uint8_t *payload, size_t length) {
    static uint8_t page[65536 + MOST_PAYLOAD_BYTES];
    unsigned width = big_endian(payload + 2), height = big_endian(payload + 4), offset = big_endian(payload + 6);
    size_t row_bytes = (width + 7) / 8;
    memcpy(page + offset, payload + 8, length - 8);
    if (offset + length - 8 != row_bytes * height) return;
    printf("page %d of %d\n", payload[0] + 1, payload[1]);
    for (unsigned y = 0; y < height; y++) {
        for (unsigned x = 0; x < width; x++) putchar(page[y * row_bytes + x / 8] & 0x80 >> x % 8 ? '#' : '.');
        putchar('\n');
    }
}

static void on_frame(uint8_t kind, const uint8_t *payload, size_t length) {
    if (kind == 'M') printf("M %.*s\n", (int)length, (const char *)payload);
    if (kind == 'P') puts("heartbeat");
    if (kind == 'B' && length >= 8) draw_strip(payload, length);
    if ((kind == 'E' || kind == 'H' || kind == 'O') && length >= 2) {
        if (payload[0] == 0) printf("%c ", kind);
        fwrite(payload + 2, 1, length - 2, stdout);
        if (payload[0] + 1 == payload[1]) putchar('\n');
    }
    fflush(stdout);
}

static void send_byte(uint8_t byte) {
    if (write(STDIN_FILENO, &byte, 1) != 1) exit(1);
}

int main(int count, char **arguments) {
    for (int index = 1; index < count; index++) request(*arguments[index] ? 'T' : 'D', arguments[index]);
    struct pollfd port = {.fd = STDIN_FILENO, .events = POLLIN};
    uint8_t byte;
    while (poll(&port, 1, SILENCE_MS) == 1 && read(STDIN_FILENO, &byte, 1) == 1) receive(byte);
    puts("blank"); /* jhalak has died or been unplugged, so what is on the display is no longer true. */
    return 0;
}
