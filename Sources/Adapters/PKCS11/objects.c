// Keeping objects, and finding them by handle.
#include "objects.h"

#include <stdlib.h>
#include <string.h>

struct object_list objects;
// No handle is given twice, so a stale one never leads to another key.
static CK_OBJECT_HANDLE last_handle;

static size_t size_of(const struct object *object) { return sizeof *object + object->part_ends[part_count - 1]; }

struct object *object_make(CK_OBJECT_CLASS class, const struct bytes parts[part_count]) {
  size_t size = sizeof(struct object);
  for (int part = 0; part < part_count; part++) size += parts[part].length;
  struct object *object = calloc(1, size);
  if (!object) return NULL;
  object->class = class;
  size_t end = 0;
  for (int part = 0; part < part_count; part++) {
    if (parts[part].length > 0) memcpy(object->parts + end, parts[part].start, parts[part].length);
    end += parts[part].length;
    object->part_ends[part] = end;
  }
  return object;
}

struct object *object_copy(const struct object *object) {
  struct object *copy = malloc(size_of(object));
  return copy ? memcpy(copy, object, size_of(object)) : NULL;
}

void object_free(struct object *object) {
  explicit_bzero(object, size_of(object));
  free(object);
}

struct bytes object_part(const struct object *object, enum part part) {
  size_t start = part == 0 ? 0 : object->part_ends[part - 1];
  return (struct bytes){object->parts + start, object->part_ends[part] - start};
}

bool list_append(struct object_list *list, struct object *object) {
  if (!object) return false;
  if (list->count == list->room) {
    size_t room = list->room * 2 + 16;
    struct object **items = reallocarray(list->items, room, sizeof *items);
    if (!items) {
      object_free(object);
      return false;
    }
    list->items = items;
    list->room = room;
  }
  list->items[list->count++] = object;
  return true;
}

void list_free(struct object_list *list) {
  for (size_t index = 0; index < list->count; index++) object_free(list->items[index]);
  free(list->items);
  *list = (struct object_list){0};
}

bool objects_add(struct object *object) {
  if (!list_append(&objects, object)) return false;
  object->handle = ++last_handle;
  return true;
}

static int compare_handle(const void *wanted, const void *item) {
  CK_OBJECT_HANDLE left = *(const CK_OBJECT_HANDLE *)wanted, right = (*(struct object *const *)item)->handle;
  return (left > right) - (left < right);
}

struct object *object_find(CK_OBJECT_HANDLE handle) {
  if (objects.count == 0) return NULL;
  struct object **found = bsearch(&handle, objects.items, objects.count, sizeof *objects.items, compare_handle);
  return found ? *found : NULL;
}

CK_RV key_for(CK_OBJECT_HANDLE handle, uint8_t usage, struct key *key) {
  const struct object *object = object_find(handle);
  if (!object || object->class == CKO_CERTIFICATE) return CKR_KEY_HANDLE_INVALID;
  if (object->class != CKO_PRIVATE_KEY) return CKR_KEY_TYPE_INCONSISTENT;
  if (!(object->key.usage & usage)) return CKR_KEY_FUNCTION_NOT_PERMITTED;
  *key = object->key;
  return CKR_OK;
}

void objects_remove_if(bool (*is_unwanted)(const struct object *, const void *context), const void *context) {
  size_t kept = 0;
  for (size_t index = 0; index < objects.count; index++) {
    struct object *object = objects.items[index];
    if (is_unwanted(object, context)) {
      object_free(object);
    } else {
      objects.items[kept++] = object;
    }
  }
  objects.count = kept;
}

void objects_remove_all(void) { list_free(&objects); }

static bool is_secret_of(const struct object *object, const void *context) {
  CK_SESSION_HANDLE session = *(const CK_SESSION_HANDLE *)context;
  return object->class == CKO_SECRET_KEY && (session == CK_INVALID_HANDLE || object->secret.session == session);
}

void secrets_remove(CK_SESSION_HANDLE session) { objects_remove_if(is_secret_of, &session); }

static bool is_same(const struct object *object, const void *other) { return object == other; }

CK_RV C_DestroyObject(CK_SESSION_HANDLE handle, CK_OBJECT_HANDLE object_handle) {
  struct session *session;
  CK_RV result = enter_session(handle, &session);
  if (result != CKR_OK) return leave(result);
  const struct object *object = object_find(object_handle);
  if (!object) return leave(CKR_OBJECT_HANDLE_INVALID);
  if (object->class != CKO_SECRET_KEY) return leave(CKR_TOKEN_WRITE_PROTECTED);
  objects_remove_if(is_same, object);
  return leave(CKR_OK);
}
