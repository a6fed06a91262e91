// Times a Secret Service provider through libsecret, and prints the mean seconds of one operation.
//
// Usage: keyring_client store | lookup | read FIRST COUNT
//   store   stores the items FIRST to FIRST + COUNT - 1
//   lookup  searches for each of them and reads it, as most programs do
//   read    reads each of them by GetSecret alone
// Connecting and opening the session are not timed. Each value that is read is checked.
#include <libsecret/secret.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static GError *error;

static void require(gboolean condition, const char *what) {
  if (condition) return;
  fprintf(stderr, "keyring_client: %s failed. %s\n", what, error ? error->message : "");
  exit(1);
}

static void check(SecretValue *value, const char *expected) {
  require(value && g_strcmp0(secret_value_get_text(value), expected) == 0, "Reading");
  secret_value_unref(value);
}

// Gives the microseconds that the provider was waited for.
static gint64 operate(SecretService *service, const char *verb, int number) {
  g_autofree char *account = g_strdup_printf("account %d", number);
  g_autofree char *text = g_strdup_printf("a token of forty bytes, numbered %07d", number);
  g_autoptr(GHashTable) attributes = g_hash_table_new(g_str_hash, g_str_equal);
  g_hash_table_insert(attributes, "service", "bench");
  g_hash_table_insert(attributes, "account", account);

  gint64 start = g_get_monotonic_time();
  if (strcmp(verb, "store") == 0) {
    g_autoptr(SecretValue) value = secret_value_new(text, -1, "text/plain");
    require(secret_service_store_sync(service, NULL, attributes, NULL, account, value, NULL, &error), "Storing");
  } else if (strcmp(verb, "lookup") == 0) {
    check(secret_service_lookup_sync(service, NULL, attributes, NULL, &error), text);
  } else {
    g_autolist(SecretItem) items = secret_service_search_sync(service, NULL, attributes, 0, NULL, &error);
    require(items != NULL, "Searching");
    start = g_get_monotonic_time();
    require(secret_item_load_secret_sync(items->data, NULL, &error), "Reading");
    check(secret_item_get_secret(items->data), text);
    return g_get_monotonic_time() - start;
  }
  return g_get_monotonic_time() - start;
}

int main(int count, char **words) {
  require(count == 4, "Parsing the arguments");
  int first = atoi(words[2]), operations = atoi(words[3]);
  SecretService *service = secret_service_get_sync(SECRET_SERVICE_OPEN_SESSION, NULL, &error);
  require(service != NULL, "Connecting");
  gint64 total = 0;
  for (int number = first; number < first + operations; number++) total += operate(service, words[1], number);
  printf("%.9f\n", total / 1e6 / operations);
  return 0;
}
