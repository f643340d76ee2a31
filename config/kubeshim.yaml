# yaml-language-server: $schema=../kubeshim/config/schema.json
#
# kubeshim needs no config file. To use one: kubeshim run --config kubeshim.yaml -- COMMAND, or set KUBESHIM_CONFIG.
# Every section is optional. The entries below name clients that do not exist, so this file changes
# nothing until you edit it. docs/configuration.md is the reference.
#
# An entry applies to the calls that match both of these. Each takes a pattern or a list, and * stands for any text.
#   client:    the whole User-Agent, or the name that kubeshim's log gives the client, such as python/23.3.0
#   resource:  the plural and the API group, such as pods, deployments.apps or widgets.example.com
# Where entries disagree, the later one wins.

# The version of this file's format.
version: 1

# Turn repairs off or on. Without client or resource, an entry applies to all. --enable and --disable override these.
repairs:
  # This script reads raw JSON, so it can see the values that its client's models would reject.
  - client: example-exporter/*
    resource: [pods, jobs.batch]
    disable: [unknown-enums]

  # This one walks every resource in discovery, and should meet each object once.
  - client: example-backup/*
    disable: [old-discovery]

# Say which release stands behind a User-Agent that a script has changed. A profile is a name from
# `kubeshim profile list`, or a file from `kubeshim profile derive`, relative to this file.
profiles:
  - client: example-billing/*
    profile: kubernetes-11.0.0

# Custom resources take no strategic merge patch. kubeshim sends one as a merge patch, unless that would drop list
# entries that the patch does not name. Here, dropping them is what the client means.
patches:
  - client: example-operator/*
    resource: widgets.example.com
    lists: replace

# Describe a strict client that kubeshim has no profile for. What a rule changes on a read is undone on a write.
rules:
  # Leave out each condition of another type. On a write it returns to its place.
  - client: example-operator/*
    resource: pods
    path: status.conditions[].type
    allowed: [ContainersReady, Initialized, PodScheduled, Ready]
    otherwise: hide

  # Show any other tier as Unspecified. On a write the true value returns, so choose a stand-in that the client itself
  # never writes.
  - client: example-operator/*
    resource: widgets.example.com
    path: spec.tier
    allowed: [Gold, Silver, Unspecified]
    standIn: Unspecified

  # Show an empty list where the field is null or absent. If the client writes it back unchanged, it is taken out.
  - client: example-operator/*
    resource: widgets.example.com
    path: spec.parts
    missing: []
