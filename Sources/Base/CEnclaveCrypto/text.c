#define _GNU_SOURCE
#include "support.h"

#include <openssl/evp.h>
#include <pthread.h>

// Table entries that are not digits. Each has a bit that no digit has, so that one test covers a group of them.
enum { NOT_DIGIT = 0x80, SKIPPED = 0x80, PADDING = 0x81, INVALID = 0xff };
enum { LINE_DIGITS = 64, LINE_BYTES = 48 };

static const char hex_digits[] = "0123456789abcdef";
static uint8_t hex_values[256], base64_values[256], strict_base64_values[256];

static void number(uint8_t *table, const char *digits) {
  for (uint8_t value = 0; digits[value]; value++) table[(uint8_t)digits[value]] = value;
}

static void fill_tables(void) {
  memset(hex_values, INVALID, sizeof hex_values);
  memset(base64_values, INVALID, sizeof base64_values);
  number(hex_values, hex_digits);
  number(hex_values, "0123456789ABCDEF");
  number(base64_values, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");
  memcpy(strict_base64_values, base64_values, sizeof base64_values);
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

// Turns each four digits into three bytes. False if any was not a digit.
static bool decode_groups(const uint8_t *values, const uint8_t *next, size_t groups, uint8_t *output) {
  uint32_t seen = 0;
  for (const uint8_t *end = next + 4 * groups; next < end; next += 4, output += 3) {
    uint32_t a = values[next[0]], b = values[next[1]], c = values[next[2]], d = values[next[3]];
    uint32_t bits = a << 18 | b << 12 | c << 6 | d;
    seen |= a | b | c | d;
    output[0] = (uint8_t)(bits >> 16);
    output[1] = (uint8_t)(bits >> 8);
    output[2] = (uint8_t)bits;
  }
  return !(seen & NOT_DIGIT);
}

EnclaveDecode enclave_base64_decode(EnclaveBytes text, bool strict, uint8_t *output, size_t capacity, size_t *count) {
  need_tables();
  const uint8_t *values = strict ? strict_base64_values : base64_values;
  const uint8_t *next = start_of(text), *end = next + text.count;
  size_t written = 0;
  uint32_t pending = 0, pending_bits = 0;
  while (next < end) {
    bool group_fits = pending_bits == 0 && end - next >= 4 && capacity - written >= 3;
    if (group_fits && decode_groups(values, next, 1, output + written)) {
      written += 3;
      next += 4;
      continue;
    }
    uint8_t value = values[*next];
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
    if (values[*next] == PADDING)
      padding++;
    else if (values[*next] != SKIPPED)
      return EnclaveDecodeInvalid;
  }
  // Spare bits must be zero, so that a changed last character never reads like the original.
  if (pending_bits == 6 || pending != 0 || padding > pending_bits / 2) return EnclaveDecodeInvalid;
  *count = written;
  return EnclaveDecodeDone;
}

size_t enclave_base64_encode_lines(EnclaveBytes input, uint8_t *text) {
  uint8_t *end = text;
  for (size_t offset = 0; offset < input.count; offset += LINE_BYTES) {
    size_t count = input.count - offset < LINE_BYTES ? input.count - offset : LINE_BYTES;
    end += EVP_EncodeBlock(end, start_of(input) + offset, (int)count);
    *end++ = '\n';
  }
  return (size_t)(end - text);
}

size_t enclave_base64_decode_lines(EnclaveBytes text, uint8_t *output, size_t capacity, size_t *consumed) {
  need_tables();
  const uint8_t *next = start_of(text), *end = next + text.count;
  size_t written = 0;
  while (end - next > LINE_DIGITS && capacity - written >= LINE_BYTES) {
    const uint8_t *feed = next + LINE_DIGITS + (next[LINE_DIGITS] == '\r');
    if (feed == end || *feed != '\n') break;
    if (!decode_groups(strict_base64_values, next, LINE_DIGITS / 4, output + written)) break;
    written += LINE_BYTES;
    next = feed + 1;
  }
  *consumed = (size_t)(next - start_of(text));
  return written;
}

ptrdiff_t enclave_find(EnclaveBytes text, size_t from, const char *needle) {
  if (from > text.count) return -1;
  const uint8_t *found = memmem(start_of(text) + from, text.count - from, needle, strlen(needle));
  return found ? found - start_of(text) : -1;
}

size_t enclave_remove_space(EnclaveBytes text, uint8_t *output) {
  const uint8_t *input = start_of(text);
  size_t count = 0;
  for (size_t index = 0; index < text.count; index++) {
    if (input[index] != 0x20 && (input[index] < 0x09 || input[index] > 0x0d)) output[count++] = input[index];
  }
  return count;
}
