// libcrypto's own check refuses every certificate whose issuer has no list, and many makers publish none.

#include "pki.h"

enum { LONGEST_CHAIN = 32 };

EnclaveList *enclave_list_new(EnclaveBytes der) {
  const unsigned char *next = start_of(der);
  X509_CRL *list = der.count > 0 && der.count <= INT_MAX ? d2i_X509_CRL(NULL, &next, (long)der.count) : NULL;
  if (settle(list && next == start_of(der) + der.count)) return list;
  X509_CRL_free(list);
  return NULL;
}

void enclave_list_free(EnclaveList *list) { X509_CRL_free(list); }

static bool has_issuer_of(X509_CRL *list, X509 *certificate) {
  return X509_NAME_cmp(X509_CRL_get_issuer(list), X509_get_issuer_name(certificate)) == 0;
}

// Whether its silence counts. That of a delta does not, nor that of a list for other certificates or for some reasons.
static bool covers(X509_CRL *list, X509 *certificate) {
  if (!has_issuer_of(list, certificate) || X509_CRL_get_ext_by_NID(list, NID_delta_crl, -1) >= 0) return false;
  ISSUING_DIST_POINT *scope = X509_CRL_get_ext_d2i(list, NID_issuing_distribution_point, NULL, NULL);
  bool is_authority = X509_get_extension_flags(certificate) & EXFLAG_CA;
  bool is_partial =
      scope && (scope->onlysomereasons || scope->onlyattr > 0 || (is_authority ? scope->onlyuser : scope->onlyCA) > 0);
  ISSUING_DIST_POINT_free(scope);
  return !is_partial;
}

bool enclave_list_covers(EnclaveList *list, EnclaveBytes der) {
  X509 *certificate = enclave_certificate_take(&der);
  bool is_covered = certificate && covers(list, certificate);
  X509_free(certificate);
  return settle(is_covered);
}

// Where the issuer is not at hand, its lists are taken at their word, which can only refuse more.
static EnclaveChainVerdict check(EnclaveLists lists, X509 *certificate, X509 *issuer, int depth, int64_t time) {
  bool is_covered = false, is_signed = false;
  int64_t latest = INT64_MIN;
  for (size_t index = 0; index < lists.count; index++) {
    X509_CRL *list = lists.start[index];
    if (!has_issuer_of(list, certificate)) continue;
    bool is_full = covers(list, certificate);
    is_covered |= is_full;
    if (issuer && X509_CRL_verify(list, X509_get0_pubkey(issuer)) != 1) continue;
    X509_REVOKED *entry = NULL;
    if (X509_CRL_get0_by_cert(list, &entry, certificate) == 1)
      return (EnclaveChainVerdict){.outcome = EnclaveChainRevoked, .depth = depth};
    if (!is_full) continue;
    is_signed = true;
    int64_t end = INT64_MAX;
    enclave_seconds(X509_CRL_get0_nextUpdate(list), &end);
    if (end > latest) latest = end;
  }
  if (is_covered && !is_signed) return (EnclaveChainVerdict){.outcome = EnclaveChainUnsignedList, .depth = depth};
  if (is_covered && latest < time) return (EnclaveChainVerdict){EnclaveChainStaleList, NULL, depth, latest};
  return (EnclaveChainVerdict){.outcome = EnclaveChainTrusted};
}

EnclaveChainVerdict enclave_lists_check(EnclaveLists lists, X509_STORE_CTX *verified, int64_t time) {
  STACK_OF(X509) *chain = X509_STORE_CTX_get1_chain(verified);
  if (!chain) return (EnclaveChainVerdict){.outcome = EnclaveChainUntrusted, .problem = "out of memory"};
  // The chain ends at the first trusted certificate, which its own issuer may have revoked.
  while (sk_X509_num(chain) < LONGEST_CHAIN) {
    X509 *top = sk_X509_value(chain, sk_X509_num(chain) - 1), *issuer = NULL;
    if (X509_self_signed(top, 0) == 1 || X509_STORE_CTX_get1_issuer(&issuer, verified, top) != 1) break;
    if (sk_X509_push(chain, issuer) > 0) continue;
    X509_free(issuer);
    break;
  }
  EnclaveChainVerdict verdict = {.outcome = EnclaveChainTrusted};
  for (int depth = 0; depth < sk_X509_num(chain) && verdict.outcome != EnclaveChainRevoked; depth++) {
    X509 *certificate = sk_X509_value(chain, depth);
    if (X509_self_signed(certificate, 0) == 1) break;
    EnclaveChainVerdict found = check(lists, certificate, sk_X509_value(chain, depth + 1), depth, time);
    if (found.outcome != EnclaveChainTrusted) verdict = found;
  }
  sk_X509_pop_free(chain, X509_free);
  return verdict;
}
