// Turns the agent's lists into objects. An object keeps its handle for as long as the agent lists it unchanged.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent.h"
#include "objects.h"

// A key's ID is the start of its x, which a host can work out from the public key alone.
enum { id_length = 20, longest_chain = 255 };

struct listing {
  // The one key that was asked for, or NULL.
  const char *name;
  struct object_list objects;
  // In a listing of certificates: that of their keys.
  const struct listing *keys;
};

static bool read_name(const struct message *item, char name[longest_name + 1]) {
  struct bytes field = item->fields[tag_name];
  if (field.length == 0 || field.length > longest_name || memchr(field.start, 0, field.length)) return false;
  memcpy(name, field.start, field.length);
  name[field.length] = '\0';
  return true;
}

static CK_RV append(struct listing *listing, struct object *object, const struct key *key, unsigned position) {
  if (!list_append(&listing->objects, object)) return CKR_HOST_MEMORY;
  object->key = *key;
  object->position = position;
  return CKR_OK;
}

static CK_RV take_key(void *list, const struct message *item) {
  const struct bytes *fields = item->fields;
  // One damaged file must not hide the other keys.
  if (fields[tag_error_code].start) return CKR_OK;
  struct key key = {0};
  if (!read_name(item, key.name) || fields[tag_point].length != point_length) return CKR_DEVICE_ERROR;
  if (fields[tag_usage].length != 1 || fields[tag_flags].length != 1) return CKR_DEVICE_ERROR;
  memcpy(key.point, fields[tag_point].start, point_length);
  key.usage = fields[tag_usage].start[0];
  key.flags = fields[tag_flags].start[0];

  struct bytes parts[part_count] = {[part_label] = fields[tag_name], [part_id] = {key.point + 1, id_length}};
  CK_RV result = append(list, object_make(CKO_PRIVATE_KEY, parts), &key, 0);
  if (result != CKR_OK) return result;
  return append(list, object_make(CKO_PUBLIC_KEY, parts), &key, 0);
}

static int compare_name(const void *name, const void *item) {
  return strcmp(name, (*(struct object *const *)item)->key.name);
}

static struct object *look_up(const struct object_list *sorted, const void *wanted, comparison_fn_t compare) {
  if (sorted->count == 0) return NULL;
  struct object **found = bsearch(wanted, sorted->items, sorted->count, sizeof *sorted->items, compare);
  return found ? *found : NULL;
}

static CK_RV take_certificate(void *list, const struct message *item) {
  struct listing *listing = list;
  const struct bytes *fields = item->fields;
  if (fields[tag_error_code].start) return CKR_OK;
  char name[longest_name + 1];
  if (!read_name(item, name)) return CKR_DEVICE_ERROR;
  for (int tag = tag_certificate; tag <= tag_serial_number; tag++) {
    if (fields[tag].length == 0) return CKR_DEVICE_ERROR;
  }
  const struct object *owner = look_up(&listing->keys->objects, name, compare_name);
  if (!owner) return CKR_OK;

  const struct object *last = listing->objects.count > 0 ? listing->objects.items[listing->objects.count - 1] : NULL;
  unsigned position = last && strcmp(last->key.name, name) == 0 ? last->position + 1 : 0;
  if (position > longest_chain) return CKR_DEVICE_MEMORY;

  // Hosts pair a certificate with a key by ID or by label, so an issuer's must share neither.
  bool is_issuer = position > 0;
  uint8_t id[id_length + 1] = {[id_length] = (uint8_t)position};
  memcpy(id, owner->key.point + 1, id_length);
  char label[longest_label + 1];
  snprintf(label, sizeof label, "%s issuer %u", name, position);
  struct bytes parts[part_count] = {
    [part_value] = fields[tag_certificate],
    [part_subject] = fields[tag_subject],
    [part_issuer] = fields[tag_issuer],
    [part_serial_number] = fields[tag_serial_number],
    [part_label] = {(const uint8_t *)label, strlen(is_issuer ? label : name)},
    [part_id] = {id, is_issuer ? sizeof id : id_length},
  };
  return append(listing, object_make(CKO_CERTIFICATE, parts), &owner->key, position);
}

// By name first, which `compare_name` relies on.
static int compare_contents(const void *left_item, const void *right_item) {
  const struct object *left = *(struct object *const *)left_item, *right = *(struct object *const *)right_item;
  int order = strcmp(left->key.name, right->key.name);
  if (order != 0) return order;
  if (left->class != right->class) return left->class > right->class ? -1 : 1;
  if (left->position != right->position) return left->position < right->position ? -1 : 1;
  order = memcmp(left->key.point, right->key.point, point_length);
  if (order != 0) return order;
  struct bytes left_value = object_part(left, part_value), right_value = object_part(right, part_value);
  if (left_value.length != right_value.length) return left_value.length < right_value.length ? -1 : 1;
  return memcmp(left_value.start, right_value.start, left_value.length);
}

// It also gives each listed object that is known already its handle, which marks it as not new.
static bool is_no_longer_listed(const struct object *object, const void *context) {
  const struct listing *listing = context;
  bool is_of_certificates = listing->keys != NULL;
  if (object->class == CKO_SECRET_KEY || (object->class == CKO_CERTIFICATE) != is_of_certificates) return false;
  if (listing->name && strcmp(listing->name, object->key.name) != 0) return false;
  struct object *listed = look_up(&listing->objects, &object, compare_contents);
  if (listed) listed->handle = object->handle;
  return !listed;
}

static CK_RV merge(struct listing *listing) {
  struct object_list *listed = &listing->objects;
  if (listed->count > 0) qsort(listed->items, listed->count, sizeof *listed->items, compare_contents);
  objects_remove_if(is_no_longer_listed, listing);
  for (size_t index = 0; index < listed->count; index++) {
    bool is_new = listed->items[index]->handle == CK_INVALID_HANDLE;
    if (is_new && !objects_add(object_copy(listed->items[index]))) return CKR_HOST_MEMORY;
  }
  return CKR_OK;
}

static CK_RV update(struct listing *listing) {
  struct question question = {
    .request.kind = listing->keys ? kind_certificates : kind_keys,
    .take_item = listing->keys ? take_certificate : take_key,
    .list = listing,
  };
  if (listing->name) question.request.fields[tag_name] = text_as_bytes(listing->name);
  CK_RV result = agent_ask(&question);
  return result == CKR_OK ? merge(listing) : result;
}

static CK_RV refresh(const char *name, bool with_certificates) {
  struct listing keys = {.name = name}, certificates = {.name = name, .keys = &keys};
  CK_RV result = update(&keys);
  if (result == CKR_OK && with_certificates) result = update(&certificates);
  list_free(&keys.objects);
  list_free(&certificates.objects);
  return result;
}

// Whether the agent said no, as opposed to something having broken.
static bool is_refusal(CK_RV result) {
  bool is_fault = result == CKR_DEVICE_ERROR || result == CKR_DEVICE_MEMORY || result == CKR_HOST_MEMORY;
  return result != CKR_OK && !is_fault && module_is_initialized();
}

CK_RV objects_refresh(const char *name, bool with_certificates) {
  CK_RV result = refresh(name, with_certificates);
  // The key is absent, damaged or kept from this socket. The whole list leaves it out, and shows that the rest is well.
  if (name && is_refusal(result)) result = refresh(NULL, with_certificates);
  return is_refusal(result) ? CKR_DEVICE_ERROR : result;
}
