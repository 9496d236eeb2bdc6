# rpmbuild -tb jobsight-VERSION.tar.gz, on the tarball of `make tarball`.
Name:           jobsight
Version:        0.1.0
Release:        1%{?dist}
Summary:        Monitor of jobs on research computers
License:        MIT
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc make cmake >= 3.16 systemd-rpm-macros
BuildRequires:  pkgconfig(glib-2.0) pkgconfig(libcurl) pkgconfig(libelf) pkgconfig(libmicrohttpd)
BuildRequires:  pkgconfig(libpcre2-8) pkgconfig(libsodium) pkgconfig(libzstd) pkgconfig(munge)
BuildRequires:  pkgconfig(rdkafka) pkgconfig(sqlite3) pkgconfig(yajl) pkgconfig(zlib)
# These two are loaded when they are needed.
Requires:       libcurl
Recommends:     munge-libs

%description
jobsight records how jobs use CPUs, memory, GPUs, disks and the network, with
or without a batch queue, and tells users what to ask for next. This package
has the command line.

%package agent
Summary:        Services of jobsight for a node
Requires:       %{name} = %{version}-%{release}
Requires(post): systemd

%description agent
Watches all users of a node, collects Slurm's accounting, and sends both to a
server.

%package server
Summary:        Server and dashboard of jobsight
Requires:       %{name} = %{version}-%{release}
Requires(post): systemd

%description server
Keeps the records of a site, and shows each person only what is theirs.

%package hooks
Summary:        Optional hooks of jobsight
Requires:       %{name} = %{version}-%{release}

%description hooks
Hooks that tell of Python, R, Julia and MATLAB packages, and a linker wrapper.
None is active until a user or the site loads it.

%package sonalyze
Summary:        jobsight under the name sonalyze
Requires:       %{name} = %{version}-%{release}

%description sonalyze
Under this name, jobsight has the defaults and output of sonalyze.

%prep
%setup -q

%build
CFLAGS="%{optflags}" LDFLAGS="%{?build_ldflags}" cmake -S . -B build -DCMAKE_INSTALL_PREFIX=%{_prefix}
cmake --build build %{?_smp_mflags}

%install
DESTDIR=%{buildroot} cmake --install build
install -D -m 644 packaging/jobsight.conf %{buildroot}/etc/jobsight/jobsight.conf
install -d %{buildroot}/etc/jobsight/rules.d

%post agent
systemd-sysusers jobsight-agent.conf
%{?systemd_post:%systemd_post jobsight-agent.service jobsight-ship.service jobsight-slurm.service}

%preun agent
%{?systemd_preun:%systemd_preun jobsight-agent.service jobsight-ship.service jobsight-slurm.service}

%postun agent
%{?systemd_postun_with_restart:%systemd_postun_with_restart jobsight-agent.service jobsight-ship.service jobsight-slurm.service}

%post server
systemd-sysusers jobsight-server.conf
%{?systemd_post:%systemd_post jobsight-server.service}

%preun server
%{?systemd_preun:%systemd_preun jobsight-server.service}

%postun server
%{?systemd_postun_with_restart:%systemd_postun_with_restart jobsight-server.service}

%files
%license LICENSE
%dir /etc/jobsight
%dir /etc/jobsight/rules.d
%config(noreplace) /etc/jobsight/jobsight.conf
%{_bindir}/jobsight
%{_datadir}/bash-completion/completions/jobsight
%{_datadir}/zsh/site-functions/_jobsight
%{_datadir}/doc/jobsight
%dir %{_datadir}/jobsight
%dir %{_datadir}/jobsight/modulefiles
%{_datadir}/jobsight/jobsight.conf
%{_datadir}/jobsight/modulefiles/jobsight
%{_mandir}/man1/jobsight*

%files agent
%{_sbindir}/jobsight-agent
%{_prefix}/lib/systemd/system/jobsight-agent.service
%{_prefix}/lib/systemd/system/jobsight-ship.service
%{_prefix}/lib/systemd/system/jobsight-slurm.service
%{_prefix}/lib/sysusers.d/jobsight-agent.conf
%{_mandir}/man8/jobsight-agent*

%files server
%{_sbindir}/jobsight-server
%{_prefix}/lib/systemd/system/jobsight-server.service
%{_prefix}/lib/sysusers.d/jobsight-server.conf
%{_mandir}/man8/jobsight-server*

%files hooks
%{_prefix}/lib/jobsight
%{_datadir}/jobsight/modulefiles/jobsight-hooks

%files sonalyze
%{_bindir}/sonalyze
%{_datadir}/bash-completion/completions/sonalyze
%{_mandir}/man1/sonalyze*
