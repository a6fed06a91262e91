#define _GNU_SOURCE
#include "support.h"

#include <openssl/evp.h>
#include <pthread.h>

// Table entries that are not digits. Each has a bit that no digit has, so that one test covers a group of them.
enum { NOT_DIGIT = 0x80, SKIPPED = 0x80, PADDING = 0x81, INVALID = 0xff };

static const char hex_digits[] = "0123456789abcdef";
static uint8_t hex_values[256], base64_values[256];

static void number(uint8_t *table, const char *digits) {
  for (uint8_t value = 0; digits[value]; value++) table[(uint8_t)digits[value]] = value;
}

static void fill_tables(void) {
  memset(hex_values, INVALID, sizeof hex_values);
  memset(base64_values, INVALID, sizeof base64_values);
  number(hex_values, hex_digits);
  number(hex_values, "0123456789ABCDEF");
  number(base64_values, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");
  base64_values['-'] = base64_values['+'];
  base64_values['_'] = base64_values['/'];
  base64_values['='] = PADDING;
  for (const uint8_t *space = (const uint8_t *)" \t\r\n\v\f"; *space; space++)
    hex_values[*space] = base64_values[*space] = SKIPPED;
  hex_values[':'] = SKIPPED;
}

static void need_tables(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, fill_tables);
}

void enclave_hex_encode(EnclaveBytes input, uint8_t *text) {
  for (const uint8_t *next = start_of(input), *end = next + input.count; next < end; next++, text += 2) {
    text[0] = hex_digits[*next >> 4];
    text[1] = hex_digits[*next & 15];
  }
}

static void replace(uint8_t *text, const uint8_t *end, uint8_t from, uint8_t to) {
  while ((text = memchr(text, from, (size_t)(end - text)))) *text++ = to;
}

size_t enclave_base64_encode(EnclaveBytes input, bool url, uint8_t *text) {
  const size_t chunk = 3 << 14;
  uint8_t *end = text;
  for (size_t offset = 0; offset < input.count; offset += chunk) {
    size_t count = input.count - offset < chunk ? input.count - offset : chunk;
    uint8_t *start = end;
    end += EVP_EncodeBlock(start, start_of(input) + offset, (int)count);
    if (!url) continue;
    replace(start, end, '+', '-');
    replace(start, end, '/', '_');
    while (end[-1] == '=') end--;
  }
  return (size_t)(end - text);
}

EnclaveDecode enclave_hex_decode(EnclaveBytes text, uint8_t *output, size_t capacity, size_t *count) {
  need_tables();
  const uint8_t *next = start_of(text), *end = next + text.count;
  while (next < end && hex_values[*next] == SKIPPED) next++;
  if (end - next > 2 && next[0] == '0' && (next[1] == 'x' || next[1] == 'X')) next += 2;
  size_t written = 0;
  while (next < end) {
    uint8_t high = hex_values[*next++], low = SKIPPED;
    if (high == SKIPPED) continue;
    while (low == SKIPPED && next < end) low = hex_values[*next++];
    if ((high | low) & NOT_DIGIT) return EnclaveDecodeInvalid;
    if (written == capacity) return EnclaveDecodeOverflow;
    output[written++] = (uint8_t)(high << 4 | low);
  }
  *count = written;
  return EnclaveDecodeDone;
}

EnclaveDecode enclave_base64_decode(EnclaveBytes text, uint8_t *output, size_t capacity, size_t *count) {
  need_tables();
  const uint8_t *next = start_of(text), *end = next + text.count;
  size_t written = 0;
  uint32_t pending = 0, pending_bits = 0;
  while (next < end) {
    if (pending_bits == 0 && end - next >= 4 && capacity - written >= 3) {
      uint32_t a = base64_values[next[0]], b = base64_values[next[1]];
      uint32_t c = base64_values[next[2]], d = base64_values[next[3]];
      if (!((a | b | c | d) & NOT_DIGIT)) {
        output[written] = (uint8_t)(a << 2 | b >> 4);
        output[written + 1] = (uint8_t)(b << 4 | c >> 2);
        output[written + 2] = (uint8_t)(c << 6 | d);
        written += 3;
        next += 4;
        continue;
      }
    }
    uint8_t value = base64_values[*next];
    if (value == INVALID) return EnclaveDecodeInvalid;
    if (value == PADDING) break;
    next++;
    if (value == SKIPPED) continue;
    pending = pending << 6 | value;
    pending_bits += 6;
    if (pending_bits < 8) continue;
    if (written == capacity) return EnclaveDecodeOverflow;
    pending_bits -= 8;
    output[written++] = (uint8_t)(pending >> pending_bits);
    pending &= (1u << pending_bits) - 1;
  }
  size_t padding = 0;
  for (; next < end; next++) {
    if (base64_values[*next] == PADDING)
      padding++;
    else if (base64_values[*next] != SKIPPED)
      return EnclaveDecodeInvalid;
  }
  // Spare bits must be zero, so that a changed last character never reads like the original.
  if (pending_bits == 6 || pending != 0 || padding > pending_bits / 2) return EnclaveDecodeInvalid;
  *count = written;
  return EnclaveDecodeDone;
}

void enclave_narrow_utf16(const void *units, size_t count, bool big_endian, uint8_t *text) {
  const uint8_t *unit = units;
  for (const uint8_t *end = text + count; text < end; unit += 2)
    *text++ = unit[!big_endian] == 0 && unit[big_endian] < 0x80 ? unit[big_endian] : '?';
}

ptrdiff_t enclave_find(EnclaveBytes text, size_t from, const char *needle) {
  if (from > text.count) return -1;
  const uint8_t *found = memmem(start_of(text) + from, text.count - from, needle, strlen(needle));
  return found ? found - start_of(text) : -1;
}
