// The token's objects: the agent's keys and certificates, and the secrets that sessions derive.
#pragma once

#include "module.h"

enum { longest_name = 128, longest_label = 255, longest_id = 255, point_length = 65, secret_length = 32 };
enum { usage_sign = 1, usage_agree = 2 };
enum { flag_generated_in_tpm = 1, flag_not_exportable = 2 };
enum part { part_value, part_subject, part_issuer, part_serial_number, part_label, part_id, part_count };

// With the point, the agent refuses another key that has taken the name since.
struct key {
  char name[longest_name + 1];
  uint8_t point[point_length];
  uint8_t usage, flags;
};

struct secret {
  CK_SESSION_HANDLE session;
  CK_KEY_TYPE type;
  bool is_private, is_sensitive, is_extractable;
};

// One allocation, with no pointer in it, so that it is copied and wiped whole.
struct object {
  CK_OBJECT_HANDLE handle;
  CK_OBJECT_CLASS class;
  // The key that it is, or whose chain it is in.
  struct key key;
  // A certificate's place in its chain. The key's own is 0.
  unsigned position;
  struct secret secret;
  size_t part_ends[part_count];
  uint8_t parts[];
};

struct object_list {
  struct object **items;
  size_t count, room;
};

// objects.c

// In rising order of handle.
extern struct object_list objects;

struct object *object_make(CK_OBJECT_CLASS class, const struct bytes parts[part_count]);
struct object *object_copy(const struct object *object);
void object_free(struct object *object);
struct bytes object_part(const struct object *object, enum part part);

// These two take the object over, and free it if they fail. They fail if it is NULL.
bool list_append(struct object_list *list, struct object *object);
bool objects_add(struct object *object);
void list_free(struct object_list *list);

struct object *object_find(CK_OBJECT_HANDLE handle);
// Copies the private key that a handle stands for, if it has that usage.
CK_RV key_for(CK_OBJECT_HANDLE handle, uint8_t usage, struct key *key);
void objects_remove_if(bool (*is_unwanted)(const struct object *, const void *context), const void *context);
void objects_remove_all(void);
// Those of one session, or with CK_INVALID_HANDLE all.
void secrets_remove(CK_SESSION_HANDLE session);

// listing.c

// Brings the objects of one key, or with NULL all, up to date. It lets go of the module's lock.
CK_RV objects_refresh(const char *name, bool with_certificates);

// attributes.c

bool object_matches(const struct object *object, const CK_ATTRIBUTE *template, CK_ULONG count);
// Whether there is a value wherever the template promises one.
bool template_is_readable(const CK_ATTRIBUTE *template, CK_ULONG count);
bool attribute_as_number(const CK_ATTRIBUTE *attribute, CK_ULONG *number);
