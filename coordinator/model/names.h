// The names and limits that several parts of the coordinator must agree on.
#pragma once

#include "base/time.h"

namespace podkeeper::coordinator {

inline constexpr const char* kLeaseNamespace = "kube-node-lease";
// An entry records which manifest directories have applied an object, by their nodes' uids. The API does not serve it.
// That of a Job has its manifest under "task", since the Job may be cleared away and made again.
inline constexpr const char* kEntryKind = "DirectoryEntry";
inline constexpr const char* kDefaultAccount = "default";
// A pod's token that asks for just this lasts a year, as in Kubernetes, since many programs read theirs only once.
inline constexpr std::int64_t kUsualTokenSeconds = 3607;
// The Service `kubernetes` has the first of its range's addresses that is free, and so many are in a coordinator's
// certificate.
inline constexpr std::int64_t kApiAddressChoices = 16;
inline constexpr Duration kEventLifetime = 1h;
// A client of a stream that has not read this much, beyond the opening, is cut off before it can fill the memory.
inline constexpr std::size_t kLargestBacklog = 16U << 20U;

inline constexpr std::string_view kForegroundFinalizer = "foregroundDeletion";
inline constexpr std::string_view kOrphanFinalizer = "orphan";

inline constexpr std::string_view kUnreachableTaint = "node.kubernetes.io/unreachable";
inline constexpr std::string_view kOutOfServiceTaint = "node.kubernetes.io/out-of-service";

inline constexpr std::string_view kCauseAnnotation = "kubernetes.io/change-cause";
inline constexpr std::string_view kDefaultClassAnnotation = "storageclass.kubernetes.io/is-default-class";
// On a volume: the uid of its claim, if its claimRef named that claim before the two were bound.
inline constexpr std::string_view kReservedAnnotation = "pod-security.podkeeper/reserved-for";
// On a volume: how often it has changed nodes. After a restore, that shows whose record of it is the later.
inline constexpr std::string_view kMovesAnnotation = "podkeeper/moves";
// On a node: it may be running StatefulSet pods that were made after the backup which the cluster was restored from.
inline constexpr std::string_view kRestoredAnnotation = "podkeeper/restored";
// On a node that has not joined with a token: the coordinator's machine that it runs on.
inline constexpr std::string_view kMachineAnnotation = "podkeeper/machine";

}  // namespace podkeeper::coordinator
