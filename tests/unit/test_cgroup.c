/* The labels for the control groups that systemd and the container engines make. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "daemon/ingest/cgroup.h"

#define SHORT "3c5e0f7a91bd"
#define ID SHORT "42868ce1d0a7b3f95e6412c8d07fa9b1e35c4d6f80217ab9ce53"
#define OTHER "ffff0f7a91bd42868ce1d0a7b3f95e6412c8d07fa9b1e35c4d6f80217ab9ce53"
#define UID "1f0c7e52-9b3a-4d68-a1c4-07e5b2d9f836"
#define POD_SLICE "kubepods-burstable-pod1f0c7e52_9b3a_4d68_a1c4_07e5b2d9f836.slice"
#define KUBE "0::/kubepods.slice/kubepods-burstable.slice/" POD_SLICE
#define USER "0::/user.slice/user-1000.slice/"

/* The file, and then the unit, the container and the pod. */
static const char *const cases[][4] = {
	{"0::/system.slice/api.service\n", "api.service", "", ""},
	{"0::/system.slice/system-db.slice/db@15.service/workers\n", "db@15.service", "", ""},
	{"0::/system.slice/_cpu.service\n", "cpu.service", "", ""},
	{"0::/system.slice/app-web-1.service\n", "app-web-1.service", "", ""},
	{"4:memory:/\n1:name=systemd:/system.slice/api.service\n0::/\n", "api.service", "", ""},
	{USER "user@1000.service/app.slice/sync.service\n", "sync.service", "", ""},

	{USER "session-3.scope\n", "", "", ""},
	{"3:cpu:/system.slice/ssh.service\n1:name=systemd:/user.slice/session-3.scope\n", "", "",
	 ""},
	{USER "user@1000.service/app.slice/vte-spawn-" UID ".scope\n", "", "", ""},
	{USER "user@1000.service/app.slice/app-org.kde.konsole@7f.service/tab\n", "", "", ""},
	{"0::/init.scope\n", "", "", ""},
	{"0::/\n", "", "", ""},
	{"0::/system.slice/api.service", "", "", ""},
	{"\n:\n", "", "", ""},
	{"", "", "", ""},

	{"0::/system.slice/docker-" ID ".scope\n", "", SHORT, ""},
	{"4:memory:/docker/" ID "\n0::/system.slice/containerd.service\n", "", SHORT, ""},
	{"0::/docker/" OTHER "/docker/" ID "\n", "", SHORT, ""},
	{"0::/system.slice/docker-" ID ".scope/system.slice/api.service\n", "api.service", SHORT,
	 ""},
	{"0::/docker/0" ID "\n", "", "", ""},
	{"0::/system.slice/crun-web.scope/container\n", "", "web", ""},

	{"0::/machine.slice/libpod-" ID ".scope/container\n", "", SHORT, ""},
	{"0::/machine.slice/libpod-conmon-" ID ".scope\n", "", "", ""},
	{"4:memory:/libpod_parent/libpod-" ID "\n", "", SHORT, ""},
	{USER "user@1000.service/user.slice/libpod-" ID ".scope\n", "", SHORT, ""},
	{"0::/system.slice/web.service/libpod-payload-" ID "\n", "web.service", SHORT, ""},
	{"0::/machine.slice/machine-libpod_pod_" OTHER ".slice/libpod-" ID ".scope\n", "", SHORT,
	 "ffff0f7a91bd"},

	{KUBE "/cri-containerd-" ID ".scope\n", "", SHORT, UID},
	{KUBE "/crio-" ID ".scope/container\n", "", SHORT, UID},
	{KUBE "/crio-conmon-" ID ".scope\n", "", "", UID},
	{"7:pids:/kubepods/besteffort/pod" UID "/" ID "\n", "", SHORT, UID},
	{"7:pids:/kubepods/pod" UID "/crio-" ID "\n", "", SHORT, UID},
	{"0::/kubepods/pod9b3a4d68a1c407e5b2d9f8361f0c7e52/" ID "\n", "", SHORT,
	 "9b3a4d68a1c407e5b2d9f8361f0c7e52"},
	{"0::/system.slice/containerd.service/" POD_SLICE ":cri-containerd:" ID "\n", "", SHORT,
	 UID},
	{"0::/../../pod" UID "/" ID "\n", "", SHORT, UID},
	{"0::/system.slice/podman.service\n", "podman.service", "", ""},
};

static void each_kind_of_group_gives_its_labels(void **state UNUSED)
{
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		char text[512], found[2048], expected[2048];
		struct cgroup_labels labels;

		snprintf(text, sizeof text, "%s", cases[i][0]);
		labels = cgroup_parse(text);
		snprintf(found, sizeof found, "%s%s|%s|%s", cases[i][0], labels.unit,
			 labels.container, labels.pod);
		snprintf(expected, sizeof expected, "%s%s|%s|%s", cases[i][0], cases[i][1],
			 cases[i][2], cases[i][3]);
		assert_string_equal(found, expected);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(each_kind_of_group_gives_its_labels)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
