"""The `search` of the job old-discovery, for the asyncio clients. Python 2 cannot read this module."""


async def search(may_name_a_removed_version, with_removed_versions, original, discoverer, **query):
    served = await original(discoverer, **query)
    if served or not may_name_a_removed_version(discoverer, query):
        return served
    second_discoverer = await with_removed_versions(discoverer)
    return await second_discoverer.search(**query)
